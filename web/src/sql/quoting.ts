// Puts names and values into SQL so that they stay names and values, and reads names back out.

/** DuckDB's reserved words, and those that Freshet's own grammar could take for something other than a name. */
const reservedWords = new Set(
  `all analyse analyze and anti any array as asc asof asymmetric at authorization binary both by case cast check collate
  collation column columns concurrently constraint create cross date default deferrable desc describe distinct do else
  end env except false fetch files for foreign freeze from full generated glob group having if ilike in initially inner
  intersect interval into is isnull join lambda lateral leading left like limit map natural not notnull null offset on
  only or order outer overlaps pivot pivot_longer pivot_wider placing positional primary qualify references returning
  right secret select semi show similar some struct summarize symmetric table tablesample then timestamp to trailing
  true try_cast union unique unpack unpivot using variadic verbose when where window with`.split(/\s+/),
);

/** `${` would start a variable, even between quotes. */
function enclose(text: string, quote: string): string {
  return quote + text.replaceAll(quote, quote + quote).replaceAll("${", () => "$${") + quote;
}

export function quoteText(text: string): string {
  return enclose(text, "'");
}

export function quoteName(name: string): string {
  return /^\$?[a-z_][a-z0-9_]*$/.test(name) && !reservedWords.has(name) ? name : enclose(name, '"');
}

export function quotePath(path: readonly string[]): string {
  return path.map(quoteName).join(".");
}

/** The parts of a dotted name, any of which may be in double quotes. */
export function splitPath(text: string): string[] {
  return Array.from(
    text.matchAll(/"((?:[^"]|"")*)"(\[\])*|[^.]+/g),
    ([part, quoted, brackets = ""]) => quoted?.replaceAll('""', '"').concat(brackets) ?? part,
  );
}

const namePattern = String.raw`(?:"(?:[^"]|"")+"|[$\w]+)`;
const fullTableName = new RegExp(String.raw`^${namePattern}(?:\.${namePattern}){2}$`);

/** Whether a job's source or target is `catalog.database.table`, and not a location or another system's table. */
export function isTableName(text: string): boolean {
  return fullTableName.test(text);
}
