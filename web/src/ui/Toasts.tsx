import { X } from "lucide-react";
import { useSyncExternalStore, type ReactNode } from "react";
import { createStore } from "../store.ts";
import { Callout } from "./feedback.tsx";

interface Toast {
  tone: "good" | "bad";
  message: string;
}

const latest = createStore<Toast | null>(null);

/** Says how an action ended. Good news goes away by itself, and bad news stays until it is dismissed. */
export function toast(tone: Toast["tone"], message: string): void {
  const shown = { tone, message };
  latest.set(shown);
  if (tone === "good") setTimeout(() => latest.get() === shown && latest.set(null), 6000);
}

export function Toasts(): ReactNode {
  const shown = useSyncExternalStore(latest.subscribe, latest.get);
  const dismiss = (
    <button className="button quiet" aria-label="Dismiss" onClick={() => latest.set(null)}>
      <X />
    </button>
  );
  return (
    <div className="toasts" aria-live="polite">
      {shown && (
        <Callout tone={shown.tone} action={dismiss}>
          {shown.message}
        </Callout>
      )}
    </div>
  );
}
