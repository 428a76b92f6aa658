import { useId, useState, type KeyboardEvent, type ReactNode } from "react";

/** Lets the arrow keys, Home and End choose among the tabs of the list that has this handler. */
export function moveAmongTabs(event: KeyboardEvent<HTMLElement>): void {
  const tabs = Array.from(event.currentTarget.querySelectorAll<HTMLElement>("[role=tab]"));
  const current = tabs.findIndex((tab) => tab === event.target);
  const moves: Record<string, number> = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: -1 };
  const next = moves[event.key];
  if (next === undefined) return;
  event.preventDefault();
  const tab = tabs.at(next % tabs.length);
  tab?.click();
  tab?.focus();
}

/** A card that shows one of its panels, which are keyed by their tabs' labels. */
export function Tabs({ label, panels }: { label: string; panels: Record<string, ReactNode> }): ReactNode {
  const names = Object.keys(panels);
  const [chosen, setChosen] = useState(0);
  const id = useId();
  return (
    <div className="card">
      <div className="tabs" role="tablist" aria-label={label} onKeyDown={moveAmongTabs}>
        {names.map((name, index) => (
          <button
            key={name}
            type="button"
            id={`${id}-${index}`}
            role="tab"
            aria-selected={index === chosen}
            aria-controls={id}
            tabIndex={index === chosen ? 0 : -1}
            onClick={() => setChosen(index)}
          >
            {name}
          </button>
        ))}
      </div>
      <div key={chosen} id={id} role="tabpanel" aria-labelledby={`${id}-${chosen}`}>
        {Object.values(panels)[chosen]}
      </div>
    </div>
  );
}
