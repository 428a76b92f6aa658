import { acceptCompletion, autocompletion, closeBrackets, closeBracketsKeymap } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { bracketMatching, syntaxHighlighting } from "@codemirror/language";
import { lintGutter, setDiagnostics } from "@codemirror/lint";
import { searchKeymap } from "@codemirror/search";
import { EditorState } from "@codemirror/state";
import { drawSelection, EditorView, highlightActiveLine, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { useEffect, useEffectEvent, useImperativeHandle, useRef, type ReactNode, type Ref } from "react";
import type { Span } from "../sql/script.ts";
import { completionSource, type Catalog } from "./completion.ts";
import { dialect, highlighter } from "./dialect.ts";
import { highlightNextStatement } from "./next-statement.ts";
import "./editor.css";
import "./syntax.css";

export interface EditorHandle {
  selection: () => Span;
  select: (span: Span) => void;
  insert: (text: string) => void;
}

export interface ErrorMark extends Span {
  message: string;
}

interface SqlEditorProps {
  ref: Ref<EditorHandle>;
  /** It is read once. Give the editor another key for another text. */
  initialText: string;
  catalog: Catalog;
  mark: ErrorMark | undefined;
  onChange: (text: string) => void;
  onSelect: (selection: Span) => void;
  onRun: (scope: "statement" | "all") => void;
}

export function SqlEditor({ ref, initialText, catalog, mark, onChange, onSelect, onRun }: SqlEditorProps): ReactNode {
  const frame = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const firstText = useEffectEvent(() => initialText);
  const currentCatalog = useEffectEvent(() => catalog);
  const changed = useEffectEvent(onChange);
  const selected = useEffectEvent(onSelect);
  const run = useEffectEvent((scope: "statement" | "all") => {
    onRun(scope);
    return true;
  });

  useEffect(() => {
    const editor = new EditorView({
      parent: frame.current ?? undefined,
      doc: firstText(),
      extensions: [
        // Tab is left to move the focus, unless it can take a suggestion.
        keymap.of([
          { key: "Mod-Enter", run: () => run("statement"), shift: () => run("all") },
          { key: "Tab", run: acceptCompletion },
          ...closeBracketsKeymap,
          ...defaultKeymap,
          ...historyKeymap,
          ...searchKeymap,
        ]),
        dialect.extension,
        syntaxHighlighting(highlighter),
        autocompletion({ override: [completionSource(() => currentCatalog())], icons: false }),
        lineNumbers(),
        lintGutter(),
        history(),
        drawSelection(),
        highlightActiveLine(),
        highlightNextStatement,
        bracketMatching(),
        closeBrackets(),
        placeholder("Write SQL here. Ctrl+Space suggests tables, columns and keywords."),
        EditorState.allowMultipleSelections.of(true),
        EditorView.contentAttributes.of({ "aria-label": "SQL" }),
        EditorView.updateListener.of(({ docChanged, selectionSet, state }) => {
          if (docChanged) changed(state.doc.toString());
          if (docChanged || selectionSet) selected(state.selection.main);
        }),
      ],
    });
    view.current = editor;
    selected(editor.state.selection.main);
    // Someone who is moving among the sheets' tabs keeps the focus there.
    if (document.activeElement?.role !== "tab") editor.focus();
    return () => editor.destroy();
  }, []);

  const { from, to, message } = mark ?? {};
  useEffect(() => {
    const editor = view.current;
    if (!editor) return;
    const isMarked = from !== undefined && to !== undefined && message !== undefined;
    editor.dispatch(setDiagnostics(editor.state, isMarked ? [{ from, to, message, severity: "error" }] : []), {
      effects: isMarked ? EditorView.scrollIntoView(from) : [],
    });
  }, [from, to, message]);

  useImperativeHandle(ref, () => ({
    selection: () => view.current?.state.selection.main ?? { from: 0, to: 0 },
    select: (span) => {
      view.current?.dispatch({ selection: { anchor: span.from, head: span.to }, scrollIntoView: true });
      view.current?.focus();
    },
    insert: (text) => {
      view.current?.dispatch(view.current.state.replaceSelection(text));
      view.current?.focus();
    },
  }));

  return <div ref={frame} className="sql-editor" />;
}
