import type { ReactNode } from "react";
import { Callout } from "../../ui/feedback.tsx";
import { holdSettings, settingsAt, useHeldSettings } from "./executions.ts";
import type { Sheet } from "./sheets.ts";

/** The settings with which a run from the offset would start. */
export function SettingsInForce({ sheet, offset }: { sheet: Sheet; offset: number }): ReactNode {
  const held = useHeldSettings(sheet.id);
  const settings = settingsAt(sheet.text, offset, held);
  if (settings.length === 0) return null;
  const forget = held.length > 0 && (
    <button className="button" title="A SET above the statement still holds" onClick={() => holdSettings(sheet.id, [])}>
      Forget those that were run
    </button>
  );
  return (
    <Callout tone="accent" action={forget}>
      Runs with <code>{settings.join(" ")}</code>
    </Callout>
  );
}
