// Finds statements and places in a script's text. Offsets count UTF-16 units, as the editor does.

export interface Span {
  from: number;
  to: number;
}

// A quote or comment that is not closed runs to the end.
const token =
  /(?<comment>--.*|\/\*[^]*?(?:\*\/|$))|\be'(?:[^'\\]|\\[^])*'?|'[^']*'?|"[^"]*"?|\$(?<tag>\w*)\$[^]*?(?:\$\k<tag>\$|$)|\w+|\S/gi;

/** Each starts at its first word and takes in its semicolon. */
export function splitStatements(script: string): Span[] {
  const statements: Span[] = [];
  let open: Span | undefined;
  for (const match of script.matchAll(token)) {
    const isEnd = match[0] === ";";
    if (match.groups?.comment !== undefined || (isEnd && !open)) continue;
    if (!open) statements.push((open = { from: match.index, to: match.index }));
    open.to = match.index + match[0].length;
    if (isEnd) open = undefined;
  }
  return statements;
}

/** The statement that the offset is in, or whose semicolon is earlier on its line; else the next one. */
export function statementAt(script: string, offset: number): Span | undefined {
  const statements = splitStatements(script);
  const begun = statements.findLast(({ from }) => from <= offset);
  const isLeft = begun && script[begun.to - 1] === ";" && script.slice(begun.to, offset).includes("\n");
  return begun && !isLeft ? begun : statements.find(({ from }) => from > offset);
}

/** Words, quoted texts, signs and comments. */
export function tokensOf(script: string): string[] {
  return script.match(token) ?? [];
}

/** Lines and columns are the server's: they count from 1, and columns count code points. */
export function offsetOf(script: string, line: number, column: number): number {
  const lines = script.split("\n");
  const lineStart = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
  const before = Array.from(lines[line - 1] ?? "").slice(0, column - 1);
  return Math.min(script.length, lineStart + before.join("").length);
}

/** The word, quoted text or sign at the offset. Past the end it is the last one, so that there is something to mark. */
export function tokenAt(script: string, offset: number): Span {
  let span = { from: 0, to: 0 };
  for (const match of script.matchAll(token)) {
    span = { from: match.index, to: match.index + match[0].length };
    if (span.to > offset) break;
  }
  return span;
}

/** Whether running it again is harmless. */
export function onlyReads(statement: string): boolean {
  return /^(?:\(|(?:select|with|from|values|pivot|unpivot|summarize|unnest|explain|show|describe)\b)/i.test(statement);
}
