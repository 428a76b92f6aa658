import { highlightCode } from "@lezer/highlight";
import type { ReactNode } from "react";
import { CopyButton } from "../ui/controls.tsx";
import { dialect, highlighter } from "./dialect.ts";
import "./syntax.css";

/** SQL to read and copy. */
export function SqlText({ sql }: { sql: string }): ReactNode {
  const pieces: ReactNode[] = [];
  highlightCode(
    sql,
    dialect.language.parser.parse(sql),
    highlighter,
    (text, classes) =>
      pieces.push(
        <span key={pieces.length} className={classes}>
          {text}
        </span>,
      ),
    () => pieces.push("\n"),
  );
  return (
    <div className="sql-block">
      <pre className="code-block">{pieces}</pre>
      <CopyButton text={sql} label="Copy the SQL" />
    </div>
  );
}
