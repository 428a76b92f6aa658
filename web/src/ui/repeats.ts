// Keeps a double-click or a held key from doing a thing twice, or from doing it and then its opposite.

function swallow(event: Event): void {
  event.preventDefault();
  event.stopPropagation();
}

function isWithin({ target }: Event, selector: string): boolean {
  return target instanceof Element && target.closest(selector) !== null;
}

/** It covers every button, except those within an element that has `data-repeats`. */
export function ignoreRepeats(root: HTMLElement): void {
  const onClick = (event: MouseEvent): void => {
    if (event.detail > 1 && isWithin(event, "button") && !isWithin(event, "[data-repeats]")) swallow(event);
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (!event.repeat || event.key !== "Enter") return;
    if (event.ctrlKey || event.metaKey || !isWithin(event, "[data-repeats], .cm-editor, textarea")) swallow(event);
  };
  root.addEventListener("click", onClick, { capture: true });
  root.addEventListener("keydown", onKeyDown, { capture: true });
}
