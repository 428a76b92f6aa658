import { X } from "lucide-react";
import { useId, useLayoutEffect, useRef, type ReactNode } from "react";
import { IconButton } from "./controls.tsx";

interface DialogProps {
  title: string;
  /** A drawer fills the window's right side. */
  isDrawer?: boolean;
  onClose: () => void;
  children: ReactNode;
}

/** It is open while it is rendered. The browser keeps the focus inside, closes it on Escape and gives the focus back. */
export function Dialog({ title, isDrawer, onClose, children }: DialogProps): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    return () => element?.close();
  }, []);
  return (
    <dialog ref={dialog} className={isDrawer ? "drawer" : ""} aria-labelledby={id} closedby="any" onClose={onClose}>
      <div className="dialog-head">
        <h2 id={id}>{title}</h2>
        <IconButton icon={X} label="Close" onClick={onClose} />
      </div>
      <div className="dialog-body">{children}</div>
    </dialog>
  );
}
