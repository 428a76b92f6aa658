// JSON whose numbers keep every digit, which a double cannot do for bigints and decimals.
declare global {
  interface JSON {
    rawJSON(text: string): unknown;
  }
}

/** A number that would not print back as it was written becomes an opaque value, which `cellText` prints. */
export function parseExactly(text: string): unknown {
  return JSON.parse(text, (_key, value: unknown, context?: { source?: string }) =>
    typeof value === "number" && context?.source !== undefined && context.source !== String(value)
      ? JSON.rawJSON(context.source)
      : value,
  );
}

export function cellText(value: unknown, indent?: number): string {
  return typeof value === "string" ? value : JSON.stringify(value, null, indent);
}
