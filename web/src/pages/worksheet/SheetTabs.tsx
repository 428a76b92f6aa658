import { Plus, Trash2 } from "lucide-react";
import { useState, type ReactNode } from "react";
import { IconButton } from "../../ui/controls.tsx";
import { Dialog } from "../../ui/Dialog.tsx";
import { moveAmongTabs } from "../../ui/Tabs.tsx";
import { addBlankSheet, chooseSheet, closeCurrentSheet, useWorkbook } from "./sheets.ts";

export function SheetTabs({ onClose }: { onClose: () => void }): ReactNode {
  const { sheets, current } = useWorkbook();
  const [isConfirming, setConfirming] = useState(false);
  function discard(): void {
    setConfirming(false);
    onClose();
    closeCurrentSheet();
  }
  return (
    <div className="sheet-tabs">
      <div className="tabs" role="tablist" aria-label="Sheets" onKeyDown={moveAmongTabs}>
        {sheets.map((sheet) => (
          <button
            key={sheet.id}
            role="tab"
            className="clipped"
            aria-selected={sheet === current}
            tabIndex={sheet === current ? 0 : -1}
            onClick={() => chooseSheet(sheet)}
          >
            {sheet.title}
          </button>
        ))}
      </div>
      <IconButton icon={Plus} label="New sheet" onClick={addBlankSheet} />
      <IconButton
        icon={Trash2}
        label="Discard this sheet"
        onClick={() => (current.text.trim() === "" ? discard() : setConfirming(true))}
      />
      {isConfirming && (
        <Dialog title={`Discard ${current.title}?`} onClose={() => setConfirming(false)}>
          <p>Its text is kept nowhere else. What it has created stays as it is.</p>
          <div className="row dialog-actions">
            <button className="button" onClick={() => setConfirming(false)}>
              Keep
            </button>
            <button className="button primary" onClick={discard}>
              Discard
            </button>
          </div>
        </Dialog>
      )}
    </div>
  );
}
