// Recognises secrets that are written out in SQL, so that such text is kept out of the browser's storage.
import { tokensOf } from "./script.ts";

/** The options that docs/options.md marks as never shown, and Spark's settings, which may hold keys. */
const secretOption = new RegExp(
  String.raw`^"?(?:\w*(?:PASSWORD|PASSPHRASE|SECRET|TOKEN)|AWS_ACCESS_KEY_ID|AWS_SECRET_ACCESS_KEY|CONNECTION_STRING|` +
    'CONSUMER_PROPERTIES|ENCRYPTION_CUSTOMER_MANAGED_KEY|EXTERNAL_ID|HEADERS|PRIVATE_KEY|SPARK_SETTINGS)"?$',
  "i",
);
const startsOptions = /^(?:;|create|alter|replay|webhook)$/i;
const startsExpressions = /^(?:select|where|join|update|merge|values|expect)$/i;
const comment = /^(?:--|\/\*)/;

// The second form is one that is still being typed: what follows its colon is not a port.
const passwordInAddress = /:\/\/[^\s/@']*:[^\s/@']+@|:\/\/[\w.%+-]*:\d*[^\d\s/'",;?$)]/;

/** Whether the tokens after an option's name give a value, in the right way or not, other than by a call. */
function isWrittenValue([first = "", value = "", next = "", argument = ""]: readonly string[]): boolean {
  if (first !== "=") return /^(?:e?'|")/i.test(first);
  if (/^env$/i.test(value) && next === "(") return /^'\w*[^\w']/.test(argument);
  return value !== "" && value !== ";" && !(/^\w+$/.test(value) && next === "(");
}

function holdsSecretOption(sql: string, startsAmongOptions: boolean, hasWebhook: boolean): boolean {
  const tokens = tokensOf(sql);
  const code = tokens.filter((token) => !comment.test(token));
  let isAmongOptions = startsAmongOptions;
  let passed = 0;
  return tokens.some((token) => {
    if (comment.test(token)) return holdsSecretOption(token.replace(/--+|\/\*/g, " "), isAmongOptions, hasWebhook);
    passed += 1;
    if (startsOptions.test(token)) isAmongOptions = true;
    if (startsExpressions.test(token)) isAmongOptions = false;
    const isSecret = secretOption.test(token) || (hasWebhook && /^"?url"?$/i.test(token));
    return isAmongOptions && isSecret && isWrittenValue(code.slice(passed, passed + 4));
  });
}

/** An option counts also if it is commented out. A comparison in a query, such as `token = 'x'`, does not. */
export function holdsWrittenSecret(sql: string): boolean {
  return passwordInAddress.test(sql) || holdsSecretOption(sql, true, /\bWEBHOOK\b/i.test(sql));
}
