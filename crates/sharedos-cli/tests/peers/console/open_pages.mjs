// What an owner meets who leaves pages open, clicks twice, and changes their mind.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { after, before, test } from "node:test";

import { Project } from "./harness.mjs";

const NETWORK = `
[servers.stuck]
command = "sh"
args = ["-c", "test -e $STUCK && exec sleep 60"]
pass_env = ["STUCK"]
sandbox = false

[secrets.npm]
hosts = ["registry.example"]
env = "NPM_TOKEN"
command = ["printenv", "KEY_FOR_THE_TEST"]

[remotes.origin]
url = "git@git.example:acme/site.git"
`;
const project = new Project();
const complaints = [];
let page;

const go = (address, tab = page) => tab.goto(new URL(address, page.url()).href);
const visible = (text, tab = page) => tab.getByText(text).filter({ visible: true }).first();
const shows = (text, tab = page) => visible(text, tab).waitFor();
const hides = (text) => visible(text).waitFor({ state: "detached" });
const card = (text) => page.locator("article", { hasText: text });
const row = (text) => page.locator("tr", { hasText: text });
const button = (name, within = page) => within.getByRole("button", { name, exact: true });
const grantsOf = (holder) => project.ok("grants").split("\n").filter((line) => line.includes(holder));
// The page ignores an answer that comes sooner than a person could read.
const read = () => page.waitForTimeout(700);

before(async () => {
  Object.assign(project.options.env, { KEY_FOR_THE_TEST: "the-real-value", STUCK: path.join(project.folder, "stuck") });
  project.addHistory();
  fs.appendFileSync(project.path("sharedos.toml"), NETWORK);
  project.ok("trust --yes --allow npm --allow origin");
  page = await project.open({ timezoneId: "Asia/Tokyo" });
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("console", (message) => /Content Security/.test(message.text()) && complaints.push(message.text()));
});
after(() => project.close());

test("answering one card keeps what was typed in another, and dead cards give way", async () => {
  await card("agent:desk").getByLabel("Reason").fill("Half a thought");
  for (const name of "abcde") project.call("claude", "files.create", { path: `.github/workflows/${name}.yml`, content: "" });
  await card("e.yml").waitFor();
  await read();
  await card("ci.yml").getByRole("button", { name: "Approve once" }).click();
  await shows("Approved for agent:claude");
  assert.equal(await card("agent:desk").getByLabel("Reason").inputValue(), "Half a thought");

  for (const { id } of JSON.parse(project.ok("requests --json")).slice(0, -1)) project.ok(`reject ${id}`);
  await page.waitForFunction(() => document.querySelectorAll("article:not(.gone)").length === 1);
  const tops = await page.locator("article").evaluateAll((cards) => cards.map((it) => it.offsetTop));
  assert.equal(tops.length, 4);
  assert.equal(Math.min(...tops), await card("e.yml").evaluate((it) => it.offsetTop));
});

test("a confirmation names its object, and one that was left clears nothing", async () => {
  for (const session of ["monday", "tuesday"]) project.ok(`call --as agent:desk --session ${session} files.read`, '{"path": "inbox/0412.eml"}');
  await go("servers");
  await button("Clear", row("monday")).click();
  await shows("Clear the session monday of agent:desk?");
  await page.keyboard.press("Escape");
  await button("Clear", row("default")).click();
  await button("Cancel").click();
  await button("Clear", row("tuesday")).click();
  await button("Yes, clear").click();
  await shows("Cleared the session tuesday");
  assert.deepEqual(JSON.parse(project.ok("sessions --json")).map((it) => it.id), ["default", "monday"]);
});

test("a server that hangs hides no other", async () => {
  fs.writeFileSync(project.options.env.STUCK, "");
  await row("stuck").getByText("down").waitFor();
  await button("Try them again").click();
  await row("work").getByText("on offer").waitFor();
  assert.equal(await row("stuck").getByText("Starting it").count(), 1);
});

test("a form that is sent twice makes one grant, says for how long, and tells no other tab", async () => {
  await go("grants?panel=issue&to=agent:twice&actions=read&on=files:/&uses=5");
  assert.equal(await page.getByLabel("For how long").getAttribute("placeholder"), "until it is revoked");
  const send = (form) => fetch(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)), redirect: "manual" }).then(() => {});
  await page.locator("form[action=grant]").evaluate(send);
  assert.doesNotMatch(await page.evaluate(() => fetch("grants").then((it) => it.text())), /Granted/);
  await button("Issue").click();
  await shows("to agent:twice, 5 uses");
  assert.equal(grantsOf("agent:twice").length, 1);

  await go("grants?panel=issue&to=agent:twice&actions=read&on=files:/&uses=5");
  await button("Issue").click();
  await shows("to agent:twice, 5 uses");
  assert.equal(grantsOf("agent:twice").length, 2);
});

test("an error names the form's fields, and keeps the spelling of names", async () => {
  await go("grants?panel=issue&to=agent:codr&actions=read&on=files:/&per=1d");
  await button("Issue").click();
  await shows("“Per” needs a limit to renew; add “Uses” or “Amount”");
  await go("grants?panel=issue&to=agent:desc&actions=read&on=files:/");
  await button("Issue").click();
  assert.match(await page.locator("#notice .warn").innerText(), /^agent:desc /);
});

test("grants end on an open page, in the reader's time", async () => {
  const id = JSON.parse(project.ok("grant agent:brief read files:/ --until 2099-01-01T00:00:00Z --json")).id;
  await go("grants?holder=agent:brief");
  assert.match(await row("agent:brief").innerText(), /until .*2099.* 09:00:00/);
  project.ok("grant agent:brief list files:/ --for 5s");
  await row("list on").waitFor();
  await row("list on").waitFor({ state: "detached" });
  project.ok(`revoke ${id}`);
  await shows("No grant is in force");
});

test("every grant can be reached, and revoking one leads back to its list", async () => {
  const [model] = JSON.parse(project.ok("grants --json"));
  const many = Array.from({ length: 230 }, (_, n) => ({ ...model, id: `many-${n}`, subject: { kind: "agent", agentId: "many" } }));
  fs.writeFileSync(path.join(project.folder, "many.json"), JSON.stringify(many));
  project.ok("grants --import", path.join(project.folder, "many.json"));
  await go("grants?holder=agent:many");
  await page.getByRole("link", { name: "Next" }).click();
  await button("Revoke", row("many-229")).click();
  await shows("Revoke the grant many-229 of agent:many");
  await button("Yes, revoke").click();
  await shows("201 to 229 of 229");
});

test("secrets, remotes and ports are shown with who holds them, and no value", async () => {
  project.ok("grant agent:claude use secrets:/npm");
  project.ok("grant agent:claude listen net:/localhost/5173");
  await go("network");
  await row("NPM_TOKEN").getByText("answers").waitFor();
  assert.match(await row("NPM_TOKEN").innerText(), /registry.example[^]*agent:claude/);
  assert.match(await row("origin").innerText(), /git.example[^]*Nobody/);
  assert.ok(!(await page.content()).includes("the-real-value"));
  if (process.env.SHOTS) await page.screenshot({ path: `${process.env.SHOTS}/network.png` });
  await button("Revoke", row("5173")).click();
  await button("Yes, revoke").click();
  await shows("sharedos run --publish");
});

test("on a phone each cell has its heading", async () => {
  await page.setViewportSize({ width: 375, height: 800 });
  await go("grants?holder=agent:desk");
  const heading = await row("refund").first().locator("td").nth(2).evaluate((it) => getComputedStyle(it, "::before").content);
  assert.equal(heading, '"Left"');
  await page.setViewportSize({ width: 1200, height: 800 });
});

test("the banner about trust comes and goes", async () => {
  const trusted = fs.readFileSync(project.path("sharedos.toml"));
  fs.appendFileSync(project.path("sharedos.toml"), '[[deny]]\nname = "new"\nactors = ["agent:x"]');
  await shows("Agents are refused");
  fs.writeFileSync(project.path("sharedos.toml"), trusted);
  await hides("Agents are refused");
});

test("a suspended console does not look healthy", async () => {
  project.console.kill("SIGSTOP");
  await shows("The console does not answer").finally(() => project.console.kill("SIGCONT"));
  await hides("The console does not answer");
});

test("a chain that is broken later stops being verified, and a removed store is named", async () => {
  const files = fs.readdirSync(project.options.env.XDG_STATE_HOME, { recursive: true });
  const store = path.join(project.options.env.XDG_STATE_HOME, files.find((it) => it.endsWith(".db")));
  await go("overview");
  await shows("verified");
  const tamper = "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.execute(\"UPDATE events SET body = body || ' ' WHERE seq = 2\"); c.commit()";
  execFileSync("python3", ["-c", tamper, store]);
  await shows("chain is broken at event 2");

  fs.rmSync(store);
  await shows("store was deleted");
  assert.equal(await visible("The console does not answer").count(), 0);
});

test("no script failed or was blocked", () => assert.deepEqual(complaints, []));
