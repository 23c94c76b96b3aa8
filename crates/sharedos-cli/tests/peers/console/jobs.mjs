// Does each page's job in Chromium, and checks the outcome with the command.
import assert from "node:assert/strict";
import fs from "node:fs";
import { after, before, test } from "node:test";

import { load, Project } from "./harness.mjs";

const PAGES = ["requests", "activity", "entry?sequence=1", "overview", "grants?panel=issue", "servers", "network"];
const project = new Project();
const complaints = [];
let page;

const go = (address) => page.goto(new URL(address, page.url()).href);
const shows = (text) => page.getByText(text).filter({ visible: true }).first().waitFor();
const card = (text) => page.locator("article", { hasText: text });
const waiting = () => JSON.parse(project.ok("requests --json"));
// The page ignores an answer that comes sooner than a person could read.
const read = () => page.waitForLoadState().then(() => page.waitForTimeout(700));

async function fill(form, fields, button) {
  for (const [label, value] of Object.entries(fields)) await form.getByLabel(label, { exact: true }).fill(value);
  await form.getByRole("button", { name: button }).click();
}

function askToCreate(path, content = "") {
  const create = () => project.call("claude", "files.create", { path: `.github/workflows/${path}`, content });
  assert.equal(create().status, 3);
  return create;
}

async function open() {
  page = await project.open();
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("dialog", (dialog) => complaints.push(dialog.message()));
  page.on("console", (message) => /Content Security/.test(message.text()) && complaints.push(message.text()));
}

before(open);
after(() => project.close());

test("with nothing to show, each page says what to do", async () => {
  await shows("No request is waiting");
  for (const [address, text] of [["activity", "Start an agent"], ["grants", "Issue one above"], ["servers", "Add one to the"], ["requests", "An agent may ask"]]) {
    await go(address);
    await shows(text);
  }
});

test("requests arrive by themselves, with their labels, and the title counts them", async () => {
  project.ok("grant agent:early request sharedos:/escalation");
  project.call("early", "sharedos.escalate", { reason: "Please" });
  await shows("Please");
  await page.waitForFunction(() => document.title.startsWith("(1) Requests"));
  project.ok(`reject ${waiting()[0].id}`);
  await shows("answered elsewhere");

  // A new server takes a new console.
  await project.browser.close();
  project.console.kill();
  project.addHistory();
  await open();
  for (const text of ["bo@elsewhere.example", "mail-after-untrusted", "files.read of files:/inbox/0412.eml"]) {
    assert.ok((await card("agent:desk").innerText()).includes(text), text);
  }
});

test("every page is accessible, light and dark, and fits a phone", async () => {
  for (const [colorScheme, width] of [["light", 1200], ["dark", 375]]) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 800 });
    for (const address of PAGES) {
      await go(address);
      await page.locator("[aria-busy]").waitFor({ state: "detached" });
      await page.evaluate(load("axe-core").source);
      const { violations } = await page.evaluate(() => globalThis.axe.run());
      assert.deepEqual(violations.map((it) => `${address} ${it.id}: ${it.nodes[0].html}`), []);
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width, address);
    }
  }
  await page.setViewportSize({ width: 1200, height: 800 });
});

test("a key approves the chosen request once, and no key answers an unchosen one", async () => {
  const mail = (to) => project.call("desk", "work.send_mail", { to, text: "Your refund of 49.95 is on its way." });
  await go("requests");
  await read();
  await page.keyboard.press("y");
  assert.equal(waiting().length, 2);
  await page.keyboard.press("j");
  await page.keyboard.press("y");
  await shows("Approved for agent:desk");
  assert.equal(mail("bo@elsewhere.example").status, 0);
  assert.equal(mail("bo@elsewhere.example").status, 3);
});

test("a rejection's reason reaches the agent, and an approval can last a while", async () => {
  const [refused, allowed] = [askToCreate("refused.yml"), askToCreate("allowed.yml")];
  await card("allowed.yml").waitFor();
  await read();
  await card("refused.yml").focus();
  await page.keyboard.press("r");
  await page.keyboard.type("Not on a Friday\n");
  await shows("Rejected the request");
  assert.match(refused().stderr, /Not on a Friday/);

  await read();
  await card("allowed.yml").getByRole("combobox").selectOption("8h");
  await card("allowed.yml").getByRole("button", { name: "Approve for" }).click();
  await shows("Approved for agent:claude");
  assert.equal(allowed().status, 0);
});

test("the rest of a typed reason answers nothing when its request goes", async () => {
  const [other] = [askToCreate("other.yml"), askToCreate("going.yml")];
  await card("going.yml").waitFor();
  await read();
  await card("going.yml").focus();
  await page.keyboard.press("r");
  project.ok(`reject ${waiting().at(-1).id}`);
  await page.locator(".gone", { hasText: "going.yml" }).waitFor();
  await read();
  await page.keyboard.type("ask the team");
  assert.equal(await page.locator(":focus").inputValue(), "ask the team");
  project.ok(`reject ${waiting().at(-1).id}`);
  assert.equal(other().status, 3);
});

test("a second answer is told so, and grants nothing", async () => {
  const create = askToCreate("twice.yml");
  await page.route("**/pulse", (route) => route.abort());
  await go("requests");
  await shows("does not answer");
  project.ok(`reject ${waiting().at(-1).id}`);
  await read();
  await card("twice.yml").getByRole("button", { name: "Approve once" }).click();
  await shows("has been answered already");
  assert.equal(create().status, 3);
  await page.unroute("**/pulse");
});

test("what an agent wrote stays text, and what is invisible is shown", async () => {
  const markup = "<img src=x onerror=alert(1)>";
  askToCreate(markup, `</code><script>alert(1)</script>\u202eexe.txt`);
  await card(markup).waitFor();
  assert.deepEqual(await card(markup).locator("mark").allInnerTexts(), ["\\u{202e}"]);
  await go("activity");
  await shows(markup);
  assert.equal(await page.locator("main img, main script").count(), 0);
});

test("activity is live, can be filtered, and names what decided a call", async () => {
  project.call("claude", "files.read", { path: "just-now" });
  await shows("files:/just-now");
  await page.getByLabel("Outcome").selectOption("refused");
  await fill(page, { Actor: "agent:claude", Tool: "files.read", Resource: "files:/.env", Since: "1h", Session: "default" }, "Filter");
  await page.waitForURL(/resource=/);
  assert.equal(await page.locator("tbody tr").count(), 1);
  await page.getByRole("link", { name: "files:/.env" }).click();
  await shows("Decided by the rule");
  assert.match(await page.locator("dl").innerText(), /secrets[^]*Overridden grant[^]*on files:\/ and below/);

  await go("activity?since=soon");
  await shows("a length of time");
  await go("activity?until=1d");
  await shows("Nothing matches");
});

if (process.env.CONFINES) {
  test("a command's entry lists what it changed", async () => {
    project.ok("run --as agent:claude -- touch made");
    await go("activity?tool=shell.run");
    await page.getByRole("link", { name: "touch made" }).click();
    await shows("What it changed");
    await page.locator("summary", { hasText: "made" }).waitFor();
  });
}

test("the overview has the command's counts, and verifies the chain", async () => {
  await go("overview?last=day");
  const stats = JSON.parse(project.ok("audit stats --json"));
  const count = async (name) => Number(await page.locator(".series", { hasText: name }).locator("b").innerText());
  assert.deepEqual(
    [await count("Allowed"), await count("host_policy_denied"), await count("Put to you")],
    [stats.allowed, stats.policy.host_policy_denied, stats.escalations],
  );
  assert.match(await page.locator(".columns").innerText(), /secrets[^]*agent:intern/);
  await page.getByRole("button", { name: "Check again" }).click();
  await shows(JSON.parse(project.ok("audit verify --json")).head);
});

test("grants are a tree, and can be issued, asked about and revoked", async () => {
  const mayRead = () => project.run("check read files:/README.md --as agent:new").status === 0;
  await go("grants?holder=agent:desk");
  assert.match(await page.locator("table").innerText(), /amount 450.05[^↳]*↳ agent:intern[^]*3 uses/);

  await page.getByText("Issue a grant").click();
  await fill(page, { To: "agent:new", Actions: "raed", "On the resource": "files:/" }, "Issue");
  await shows('the nearest is "read"');
  assert.ok(!mayRead());
  await fill(page, { Actions: "read", "For how long": "1h" }, "Issue");
  await shows("to agent:new, until");
  assert.ok(mayRead());

  await page.getByText("May this actor do that?").click();
  await fill(page, { Actor: "agent:new", Action: "read", Resource: "files:/.env" }, "Ask");
  await shows("is overridden by the rule secrets");

  const row = page.locator("tr", { hasText: "agent:new" });
  await row.getByText("Revoke", { exact: true }).click();
  await row.getByRole("button", { name: "Yes, revoke" }).click();
  await shows("Revoked");
  assert.ok(!mayRead());

  await page.getByText("Stop an actor").click();
  await fill(page, { "Actor to stop": "agent:claude" }, "Revoke all");
  await shows(/Revoked \d+ grants/);
  assert.equal(project.call("claude", "files.read", { path: "README.md" }).status, 3);
});

test("servers show their state, and a session can be cleared, on the record", async () => {
  await go("servers");
  await shows("unconfined");
  await shows("not_in_requires");
  await page.getByRole("button", { name: "Clear", exact: true }).click();
  await page.getByRole("button", { name: "Yes, clear" }).click();
  await shows("No session has a label");
  for (const act of ["approved", "rejected", "granted", "revoked", "cleared"]) assert.ok(project.ok("log").includes(act), act);
});

test("while the configuration is untrusted it says so, and issues nothing", async () => {
  fs.appendFileSync(project.path("sharedos.toml"), '[[deny]]\nname = "new"\nactors = ["agent:x"]');
  await go("grants?panel=issue&to=agent:late&actions=read&on=files:/");
  await shows("Agents are refused");
  await page.getByRole("button", { name: "Issue" }).click();
  await page.locator("#notice").getByText("sharedos trust").waitFor();
  assert.ok(!project.ok("grants").includes("agent:late"));
});

test("no script failed or was blocked", () => assert.deepEqual(complaints, []));
