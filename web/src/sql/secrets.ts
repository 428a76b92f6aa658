// Recognises secrets that are written out in SQL, so that such text is kept out of the browser's storage.

const gap = String.raw`(?:\s|--.*\n|/\*(?:[^*]|\*(?!/))*\*/)*`;

function writtenValueOf(names: string): RegExp {
  return new RegExp(String.raw`\b(?:${names})"?${gap}=${gap}(?:['($]|e')`, "i");
}

/** The options that docs/options.md marks as never shown, and Spark's settings, which may hold keys. */
const secretOption = writtenValueOf(
  String.raw`\w*(?:PASSWORD|PASSPHRASE|SECRET|TOKEN)|AWS_ACCESS_KEY_ID|AWS_SECRET_ACCESS_KEY|CONNECTION_STRING|` +
    "CONSUMER_PROPERTIES|ENCRYPTION_CUSTOMER_MANAGED_KEY|EXTERNAL_ID|HEADERS|PRIVATE_KEY|SPARK_SETTINGS",
);
const webhookAddress = writtenValueOf("URL");
const passwordInAddress = /:\/\/[^\s/@']*:[^\s/@']+@/;

/** It errs towards true: a comparison such as `token = 'x'` counts too. */
export function holdsWrittenSecret(sql: string): boolean {
  return (
    secretOption.test(sql) || passwordInAddress.test(sql) || (/\bWEBHOOK\b/i.test(sql) && webhookAddress.test(sql))
  );
}
