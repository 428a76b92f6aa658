// Builds what the binary embeds: the sign-in page, which stands alone, and the console that it fetches with a token.
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { build, type BuildOptions, type Rolldown } from "vite";

const root = import.meta.dirname;
const outDir = join(root, "../build/web");

/** One script and one style sheet, as the page's policy lets it load nothing else. */
async function bundle(input: string, name: string, options: BuildOptions): Promise<Rolldown.RolldownOutput["output"]> {
  const result = await build({
    root,
    configFile: false,
    logLevel: "warn",
    build: {
      outDir,
      target: "es2023",
      cssTarget: ["chrome123", "firefox135", "safari18.4"],
      cssCodeSplit: false,
      modulePreload: false,
      assetsInlineLimit: Infinity,
      chunkSizeWarningLimit: 1500,
      reportCompressedSize: false,
      rolldownOptions: {
        input: join(root, input),
        preserveEntrySignatures: "exports-only",
        output: { entryFileNames: `${name}.js`, assetFileNames: `${name}[extname]`, codeSplitting: false },
        // These are React's marks for rendering on a server.
        checks: { moduleLevelDirective: false, bundlerTimings: false },
      },
      ...options,
    },
  });
  if (!("output" in result)) throw new Error(`${input} did not build into one bundle`);
  return result.output;
}

async function buildSignInPage(): Promise<void> {
  const files = await bundle("src/sign-in/main.ts", "sign-in", { write: false });
  const script = files.find((file) => file.type === "chunk")?.code;
  const style = files.find((file) => file.type === "asset")?.source;
  if (script === undefined || typeof style !== "string") throw new Error("The sign-in page lacks its script or style");
  const logo = await readFile(join(root, "src/logo.svg"), "base64");
  const page = (await readFile(join(root, "src/sign-in/page.html"), "utf8"))
    .replaceAll("{{logo}}", `data:image/svg+xml;base64,${logo}`)
    .replace("<!-- style -->", () => `<style>${style.trim()}</style>`)
    .replace("<!-- script -->", () => `<script type="module">${script.trim()}</script>`);
  await writeFile(join(outDir, "index.html"), page);
}

await bundle("src/main.tsx", "console", { emptyOutDir: true, license: { fileName: "licenses.txt" } });
await buildSignInPage();
