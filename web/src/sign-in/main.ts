// The only code that is served without a token. It asks for one, and fetches the console with it.
import type { ConsoleModule } from "../session.ts";
import { applyTheme, storedTheme } from "../theme.ts";
import "../styles/tokens.css";
import "../styles/base.css";
import "./sign-in.css";

const tokenKey = "freshet.token";
const reasonKey = "freshet.sign-out-reason";
const refusal = "The server does not accept this token.";

function element<T extends Element>(selector: string, type: new () => T): T {
  const found = document.querySelector(selector);
  if (!(found instanceof type)) throw new Error(`The page has no ${selector}`);
  return found;
}

const page = element("main", HTMLElement);
const tokenInput = element("input", HTMLInputElement);
const submitButton = element("button", HTMLButtonElement);
const problem = element("#problem", HTMLElement);

async function download(file: string, token: string): Promise<string> {
  const response = await fetch(file, { headers: { Authorization: `Bearer ${token}` } }).catch(() => {
    throw new Error("The server does not answer. Is freshet serve running?");
  });
  if (response.status === 401) throw new Error(refusal);
  if (!response.ok) throw new Error(`The server answered with status ${response.status}.`);
  return response.text();
}

function endSession(reason?: string): void {
  sessionStorage.clear();
  if (reason) sessionStorage.setItem(reasonKey, reason);
  location.reload();
}

async function openConsole(token: string): Promise<void> {
  // Anything else cannot be sent in a header.
  if (!/^[ -~]+$/.test(token)) throw new Error(refusal);
  const script = await download("console.js", token);
  const style = document.createElement("style");
  style.textContent = await download("console.css", token);
  const address = URL.createObjectURL(new Blob([script], { type: "text/javascript" }));
  const { mount } = (await import(/* @vite-ignore */ address)) as ConsoleModule;
  URL.revokeObjectURL(address);
  sessionStorage.setItem(tokenKey, token);
  document.head.append(style);
  const container = document.createElement("div");
  page.replaceWith(container);
  mount(container, { token, end: endSession });
}

function askForToken(message: string): void {
  problem.textContent = message;
  page.hidden = false;
  submitButton.disabled = false;
  tokenInput.focus();
  tokenInput.select();
}

function signIn(token: string): void {
  submitButton.disabled = true;
  openConsole(token).catch((error: unknown) => {
    askForToken(error instanceof Error ? error.message : String(error));
  });
}

applyTheme(storedTheme());
page.addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(tokenInput.value.trim());
});

const storedToken = sessionStorage.getItem(tokenKey);
if (storedToken === null) askForToken(sessionStorage.getItem(reasonKey) ?? "");
else signIn(storedToken);
sessionStorage.removeItem(reasonKey);
