import { createContext, use } from "react";
import type { Client } from "./client.ts";
import type { Server } from "./types.ts";

export const ClientContext = createContext<Client | null>(null);
export const ServerContext = createContext<Server | null>(null);

function provided<T>(value: T | null): T {
  if (value === null) throw new Error("A page was rendered outside of the console");
  return value;
}

export function useClient(): Client {
  return provided(use(ClientContext));
}

export function useServer(): Server {
  return provided(use(ServerContext));
}

export function useCanChange(): boolean {
  return !useServer().token.is_read_only;
}
