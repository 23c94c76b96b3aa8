// A real install and a real MCP client change files, and the owner reads that and undoes it.
// If SCREENSHOTS names a folder, it gets a picture of each page.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { after, before, test } from "node:test";

import { load, Project } from "./harness.mjs";

const CART = "export function total(items) {\n\tlet sum = 0;\n\tfor (const item of items) sum += item.price;\n\treturn sum;\n}\n";
const MANIFEST = '{\n  "name": "storefront"\n}\n';
const project = new Project();
const complaints = [];
let page;

const go = (address) => page.goto(new URL(address, page.url()).href);
const shows = (text) => page.getByText(text).filter({ visible: true }).first().waitFor();
const follow = (name) => page.getByRole("link", { name }).first().click();
const held = (file) => fs.readFileSync(project.path(file), "utf8");
const outside = (script) => execFileSync("sh", ["-ec", script], project.options);

async function isAccessibleAndFits(name) {
  await page.waitForLoadState();
  for (const [colorScheme, width] of [["dark", 375], ["light", 1200]]) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 800 });
    if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}-${width}.png`, fullPage: true });
    await page.evaluate(load("axe-core").source);
    const { violations } = await page.evaluate(() => globalThis.axe.run());
    assert.deepEqual(violations.map((it) => `${it.id}: ${it.nodes[0].html}`), []);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width);
  }
}

before(async () => {
  fs.writeFileSync(project.path("src/cart.js"), CART);
  fs.writeFileSync(project.path("package.json"), MANIFEST);
  outside(`mkdir package; echo '{"name": "greet", "version": "1.0.0"}' > package/package.json
    echo 'module.exports = "hello"' > package/index.js; tar czf greet.tgz package; rm -r package
    git init -q; git add src README.md package.json; git -c user.name=Ana -c user.email=ana@example.org commit -qm First`);
  project.ok("grant agent:claude @read,@write files:/");
  project.ok("grant agent:claude run shell:/");
  page = await project.open();
  page.setDefaultTimeout(15_000);
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("console", (message) => /Content Security/.test(message.text()) && complaints.push(message.text()));
});
after(() => project.close());

if (process.env.CONFINES) {
  test("an install and an edit are read as a diff, and undone but for the owner's later work", async () => {
    project.ok("run --as agent:claude -- sh -c", `cat .env; npm install --offline --no-audit --no-update-notifier ./greet.tgz &&
      sed -i 's/item.price/item.price * item.count/' src/cart.js && echo More >> README.md &&
      git -c user.name=C -c user.email=c@example.org commit -qm 'Count the items' src/cart.js`);
    await go("activity?tool=shell_run&since=00:00");
    await follow("npm install");
    await shows("Count the items");
    assert.match(await page.locator("main").innerText(), /What it was refused[^]*files:\/\.env.*overrode grant[^]*What it changed/);
    assert.doesNotMatch(await page.locator("main").innerText(), /net:\//);
    const cart = page.locator(".diff", { hasText: "src/cart.js" });
    assert.match(await cart.locator('[data-new="3"] ins').innerText(), /item.price \* item.count/);
    assert.ok(await page.locator(".diff", { hasText: "package-lock.json" }).locator("ins").first().isHidden());
    assert.ok(await page.getByText(/changes in node_modules/).isHidden());
    await page.getByText("Caches and .git").click();
    await shows(/changes in node_modules/);
    await isAccessibleAndFits("entry");

    fs.appendFileSync(project.path("README.md"), "Mine\n");
    await follow("Undo");
    await shows(/README.md\s+someone has changed it since/);
    await isAccessibleAndFits("undo");
    await page.getByRole("button", { name: "Undo this" }).dblclick();
    await shows("Undone. To take this back");
    assert.deepEqual(["src/cart.js", "package.json", "README.md"].map(held), [CART, MANIFEST, "text\nMore\nMine\n"]);
    assert.equal(outside("git log --format=%s"), "First\n");
    assert.equal(project.ok("log").match(/undo of/g).length, 1);

    await follow("Back to the activity");
    assert.equal(await page.getByLabel("Tool").inputValue(), "shell_run");
    assert.equal(await page.getByLabel("Since").inputValue(), "00:00");
  });
}

test("an MCP client's edit is found by the name that the client knows, and undone", async () => {
  const { Client } = load("@modelcontextprotocol/sdk/client/index.js");
  const { StdioClientTransport } = load("@modelcontextprotocol/sdk/client/stdio.js");
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport({ ...project.options, command: process.env.SHAREDOS, args: ["mcp", "--as", "agent:claude"] }));
  const { name } = (await client.listTools()).tools.find((tool) => /^files.replace$/.test(tool.name));
  const result = await client.callTool({ name, arguments: { path: "src/cart.js", content: "<img src=x>\u202e\n" } });
  await client.close();
  assert.ok(!result.isError, JSON.stringify(result));

  await go(`activity?tool=mcp__sharedos__${name}`);
  await follow("files:/src/cart.js");
  await page.waitForURL(/entry/);
  assert.equal(await page.locator("ins").innerText(), "<img src=x>\\u{202e}");
  await follow("Undo");
  await page.getByRole("button", { name: "Undo this" }).click();
  await shows("Undone.");
  assert.equal(held("src/cart.js"), CART);
});

test("no script failed", () => assert.deepEqual(complaints, []));
