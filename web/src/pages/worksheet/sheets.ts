// The worksheet's sheets. The browser keeps the last text of each that held no written secret.
import { useSyncExternalStore } from "react";
import { links, navigate } from "../../routes.ts";
import { holdsWrittenSecret } from "../../sql/secrets.ts";
import { createStore } from "../../store.ts";

export interface Sheet {
  id: string;
  title: string;
  text: string;
}

interface Workbook {
  sheets: readonly Sheet[];
  current: Sheet;
}

// Each sheet has a key of its own, so that two tabs of the browser do not overwrite each other's.
const keyPrefix = "freshet.sheet.";

function newSheet(title: string, text: string): Sheet {
  // Ids sort by age.
  return { id: `${Date.now()}-${Math.random().toString(36).slice(2)}`, title, text };
}

function storedSheet(key: string): Sheet[] {
  try {
    const { title, text } = JSON.parse(localStorage.getItem(key) ?? "") as Partial<Sheet>;
    return typeof title === "string" && typeof text === "string"
      ? [{ id: key.slice(keyPrefix.length), title, text }]
      : [];
  } catch {
    return [];
  }
}

function save({ id, title, text }: Sheet): void {
  if (holdsWrittenSecret(text)) return;
  localStorage.removeItem(keyPrefix + id);
  if (text.trim() === "") return;
  try {
    localStorage.setItem(keyPrefix + id, JSON.stringify({ title, text }));
  } catch {
    // The storage is full. The sheet still lasts as long as the page.
  }
}

function workbookOf(sheets: readonly Sheet[], current = sheets.at(-1) ?? newSheet("Sheet 1", "")): Workbook {
  return { sheets: sheets.length > 0 ? sheets : [current], current };
}

const storedKeys = Object.keys(localStorage).filter((key) => key.startsWith(keyPrefix));
const workbook = createStore(workbookOf(storedKeys.sort().flatMap(storedSheet)));

export function useWorkbook(): Workbook {
  return useSyncExternalStore(workbook.subscribe, workbook.get);
}

export function chooseSheet(current: Sheet): void {
  workbook.set({ ...workbook.get(), current });
}

export function writeCurrentSheet(text: string): void {
  const { sheets, current } = workbook.get();
  const written = { ...current, text };
  save(written);
  workbook.set({ sheets: sheets.with(sheets.indexOf(current), written), current: written });
}

export function addBlankSheet(): void {
  const { sheets } = workbook.get();
  const highest = Math.max(0, ...sheets.map(({ title }) => Number(/^Sheet (\d+)$/.exec(title)?.[1] ?? 0)));
  workbook.set(workbookOf([...sheets, newSheet(`Sheet ${highest + 1}`, "")]));
}

export function closeCurrentSheet(): void {
  const { sheets, current } = workbook.get();
  localStorage.removeItem(keyPrefix + current.id);
  workbook.set(workbookOf(sheets.filter((sheet) => sheet !== current)));
}

/** Shows the SQL in a sheet of its own, and does not run it. */
export function openInWorksheet(title: string, text: string): void {
  const sheets = workbook.get().sheets.filter((sheet) => sheet.text !== "");
  const sheet = sheets.find((other) => other.text === text) ?? newSheet(title, text);
  save(sheet);
  workbook.set(workbookOf(sheets.includes(sheet) ? sheets : [...sheets, sheet], sheet));
  navigate(links.worksheet);
}
