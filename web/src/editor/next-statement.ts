import { Decoration, EditorView } from "@codemirror/view";
import { statementAt } from "../sql/script.ts";

const mark = Decoration.mark({ class: "cm-nextStatement" });

/** Shades the statement that Run would take. A selection shows that by itself. */
export const highlightNextStatement = EditorView.outerDecorations.compute(["doc", "selection"], (state) => {
  const { empty, head } = state.selection.main;
  const span = empty && statementAt(state.doc.toString(), head);
  return span ? Decoration.set(mark.range(span.from, span.to)) : Decoration.none;
});
