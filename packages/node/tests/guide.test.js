/** The code of the guide and of the README runs, and type-checks against the built package. */

import assert from "node:assert/strict";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { CONFINED, folder, node, pathOf } from "./shop.js";

function blocksOf(page) {
  const text = readFileSync(pathOf(page), "utf8");
  return [...text.matchAll(/^```ts\n(.*?)^```/gms)].map(([, code]) => code);
}

/** The guide's agent needs a model. */
const AGENT = `
const { scripted } = await import(${JSON.stringify(pathToFileURL(pathOf("model.js")))} as string);
const paused = await answer(scripted(["refund", { order: "1001", total: 60 }]), "ticket-1", [
  { role: "user", content: "Help." },
]);
for (const request of await acme.requests()) await acme.approve(request, { by: "human:ana" });
console.log(JSON.stringify((await answer(scripted(), "ticket-1", paused)).at(-1)));
`;

const MISTAKES = `
export async function mistakes() {
  // @ts-expect-error The total is a number.
  await refund({ order: "1001", total: "20" });
  // @ts-expect-error It needs its arguments.
  await refund();
  // @ts-expect-error The result is text.
  (await refund({ order: "1001", total: 20 })).toFixed();
  // @ts-expect-error No tool has that name.
  guard({ tools: { refund }, unguarded: ["clock"] });

  const { tool: sdkTool, ToolLoopAgent } = await import("ai");
  const wrapped = sdkTool({ inputSchema: z.object({ order: z.string(), total: z.number() }), execute: refund });
  const bare = tool({ name: "shop.open" }, () => 1);
  (await bare()).toFixed();
  new ToolLoopAgent({ model: "any", ...guard({ tools: { wrapped, bare } }) });
}
`;

const GUIDE = blocksOf("../../../docs/guides/typescript.md");
const confines = (code) => code.includes("sandbox: true");

/** A project that has installed the package. */
function project(t, files) {
  const cwd = folder(t);
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(pathOf(".."), join(cwd, "node_modules/sharedos"));
  for (const name of ["@types", "ai", "zod"]) {
    symlinkSync(pathOf(`../node_modules/${name}`), join(cwd, "node_modules", name));
  }
  for (const [name, code] of Object.entries(files)) writeFileSync(join(cwd, name), code);
  return cwd;
}

async function printedBy(t, code) {
  const cwd = project(t, { "main.mts": code });
  const { status, out, err } = await node(["main.mts"], { cwd }).ended;
  assert.equal(status, 0, err);
  return out;
}

test("the guide runs", async (t) => {
  const out = await printedBy(t, GUIDE.filter((code) => !confines(code)).join("") + AGENT);
  assert.match(out, /^refunded 20\nrefunded 900\nno_matching_grant.*rejected.*refunded 60/s);
});

test("its sandbox runs", CONFINED, async (t) => {
  assert.match(await printedBy(t, GUIDE[0] + GUIDE.find(confines)), /\n1001,20\n\n$/);
});

test("the README runs", async (t) => {
  assert.match(await printedBy(t, blocksOf("../README.md").join("")), /^refunded 20\n/);
});

test("both type-check", async (t) => {
  const files = {
    "guide.mts": GUIDE.join("") + AGENT + MISTAKES,
    "readme.mts": blocksOf("../README.md").join(""),
  };
  const options = "--noEmit --strict --module nodenext --target es2023 --types node".split(" ");
  const words = [pathOf("../node_modules/typescript/bin/tsc"), ...options, ...Object.keys(files)];
  const { status, out } = await node(words, { cwd: project(t, files) }).ended;
  assert.equal(status, 0, out);
});
