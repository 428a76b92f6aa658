// The entry of console.js.
import { QueryClient, QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { Client } from "./api/client.ts";
import { ClientContext } from "./api/context.ts";
import type { ConsoleModule } from "./session.ts";
import "./styles/layout.css";
import "./styles/components.css";
import { App } from "./shell/App.tsx";
import { ignoreRepeats } from "./ui/repeats.ts";

export const mount: ConsoleModule["mount"] = (container, session) => {
  // The server may be on this machine, so the browser's idea of being online says nothing. Polling does the retrying.
  const defaults = { networkMode: "always", retry: false } as const;
  const queries = new QueryClient({
    defaultOptions: { queries: { ...defaults, staleTime: 500 }, mutations: defaults },
  });
  ignoreRepeats(container);
  createRoot(container).render(
    <QueryClientProvider client={queries}>
      <ClientContext value={new Client(session)}>
        <App onSignOut={() => session.end()} />
      </ClientContext>
    </QueryClientProvider>,
  );
};
