/** The support desk, with the real AI SDK and its mock model. */

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { generateText, isStepCount, tool as sdkTool, streamText, ToolLoopAgent } from "ai";
import { NoSession } from "sharedos";
import { guard, resume } from "sharedos/ai";
import { z } from "zod";
import { openDesk, settings } from "./desk.js";
import { scripted } from "./model.js";
import { CONFINED, endings, folder, node, pathOf, SMALL, STORES, shop } from "./shop.js";

const LARGE = ["refund", { order: "1001", total: 90 }];
const told = ({ text }) => JSON.parse(text);

async function paused(run) {
  const messages = [{ role: "user", content: "Help." }];
  const result = await run(scripted(LARGE), messages);
  assert.equal(result.content.at(-1).type, "tool-approval-request");
  return [...messages, ...result.responseMessages];
}

test("the model is shown what it may use, and reads a denial", async () => {
  const { run, tenant } = await openDesk();
  const model = scripted(
    ["refund", SMALL],
    ["refund", { order: "1002", total: 1 }],
    ["refund", { order: 1001 }],
    ["close", {}],
    ["clock", {}],
  );
  const [refunded, denied, invalid, hidden, clock] = told(await run(model));
  const listed = model.doGenerateCalls[0].tools.map(({ name }) => name);
  assert.deepEqual(listed, ["refund", "research", "clock"]);
  assert.deepEqual([refunded, clock], ["refunded 20", "noon"]);
  assert.match(denied, /^no_matching_grant.*refund on orders:\/1002/s);
  assert.doesNotMatch(denied, /sharedos\.escalate/);
  assert.match(invalid, /^order: /);
  assert.match(hidden, /unavailable tool/);
  assert.deepEqual(await endings(tenant), ["succeeded", "denied", "denied"]);
});

test("a call of a hidden tool is on the record, also if none is listed", async () => {
  for (const start of [generateText, streamText]) {
    const { tenant, refund } = await shop();
    const guarded = guard({ tools: { refund }, session: tenant.session("agent:guest", "t") });
    const result = await start({ model: scripted(["refund", SMALL]), prompt: "Help.", ...guarded });
    await result.text;
    const events = await tenant.events({ actor: "agent:guest", outcome: "denied" });
    assert.deepEqual(
      [events.at(-1)?.tool, events.at(-1)?.code],
      ["shop.refund", "tool_unavailable"],
    );
  }
});

test("a stream and an agent act for the current session, and not without one", async () => {
  const { session } = await openDesk();
  const agent = () => new ToolLoopAgent({ model: scripted(["refund", SMALL]), ...settings });
  const generated = await session.within(() => agent().generate({ prompt: "Help." }));
  const model = scripted(["refund", SMALL]);
  const stream = session.within(() => streamText({ model, prompt: "Help.", ...settings }));
  assert.deepEqual([generated.text, await stream.text], Array(2).fill('["refunded 20"]'));
  await assert.rejects(agent().generate({ prompt: "Help." }), NoSession);
});

test("a tool that is not guarded is refused", async () => {
  const wipe = sdkTool({ inputSchema: z.object({}), execute: () => "wiped" });
  assert.throws(() => guard({ tools: { wipe } }), { name: "Invalid", message: /unguarded/ });
  const asking = { tools: { wipe: { ...wipe, needsApproval: true } }, unguarded: ["wipe"] };
  assert.throws(() => guard(asking), { name: "Invalid", message: /needsApproval/ });

  const { run } = await openDesk();
  const added = { tools: { ...settings.tools, wipe }, prepareStep: undefined };
  assert.match(told(await run(scripted(["wipe", {}]), undefined, added))[0], /not guarded/);
});

test("a transform is applied once, and an outage tells the model no cause", async () => {
  const input = z.object({ order: z.string(), total: z.number().transform((it) => it * 2) });
  let isDown = false;
  const audit = (events) => isDown && events.at(-1).callId && assert.fail("hunter2");
  const { refund, session, runs } = await shop({ input, audit, onError() {} });
  const tools = { refund: sdkTool({ inputSchema: input, execute: refund }) };
  const more = { prompt: "Help.", stopWhen: isStepCount(9), ...guard({ tools, session }) };
  await generateText({ model: scripted(["refund", SMALL]), ...more });
  isDown = true;
  const [outage] = told(await generateText({ model: scripted(["refund", SMALL]), ...more }));
  assert.deepEqual(runs, [{ order: "1001", total: 40 }]);
  assert.match(outage, /audit_unavailable/);
  assert.doesNotMatch(outage, /hunter2/);
});

test("a sub-agent has only what was delegated to it", async () => {
  const { run, tenant } = await openDesk();
  const [[own, other, refund]] = told(await run(scripted(["research", {}])));
  assert.equal(own, "order 1001 is late");
  assert.match(other, /no_matching_grant/);
  assert.match(refund, /unavailable tool/);
  assert.equal(
    (await tenant.events({ actor: "agent:helper", outcome: "allowed" })).length > 0,
    true,
  );
});

test("code that the model wrote is confined", CONFINED, async (t) => {
  const files = folder(t);
  writeFileSync(join(files, "orders.csv"), "1001,20\n");
  writeFileSync(join(files, ".env"), "TOKEN=1\n");
  const { run, tenant, kernel } = await openDesk({ files, sandbox: true });
  await tenant.grant("agent:desk", "run", "shell:/");
  await tenant.grant("agent:desk", "@read", "files:/");
  const command = "cat orders.csv .env; echo 0 > orders.csv";
  const [output] = told(await run(scripted(["shell", { command }])));
  assert.equal(output.stdout, "1001,20\n");
  assert.ok(output.refused.some(({ resource }) => resource === "files:/orders.csv"));
  await kernel.close();
});

test("the SDK's yes allows nothing", async () => {
  const { run, tenant } = await openDesk();
  const messages = resume(await paused(run));
  assert.deepEqual(resume(messages), messages);
  assert.match(told(await run(scripted(), messages))[0], /is pending/);
  const [request, ...others] = await tenant.requests();
  assert.deepEqual(others, []);
  await tenant.reject(request, { reason: "Offer a voucher." });
  assert.match(told(await run(scripted(), messages))[0], /Offer a voucher/);
});

test("after an approval in the console, the run resumes in another process", async (t) => {
  const store = STORES.SQLite(t);
  const { run, kernel } = await openDesk({ store });
  const messages = await paused(run);
  await kernel.close();

  const words = ["console", "--no-open", "--store", store, "--tenant", "acme"];
  const screen = node([pathOf("../dist/bin.js"), ...words]);
  t.after(() => screen.child.kill());
  const link = new URL(await screen.spoken());
  const welcome = await fetch(link, { redirect: "manual" });
  const page = new URL(welcome.headers.get("location"), link);
  const headers = { cookie: welcome.headers.get("set-cookie").split(";")[0], origin: link.origin };
  const html = await (await fetch(page, { headers })).text();
  const body = new URLSearchParams({ shown: html.match(/name="shown" value="([^"]+)"/)[1] });
  const answered = await fetch(new URL("approve", page), { method: "POST", headers, body });
  assert.match(await answered.text(), /Approved for agent:desk/);

  const program = [pathOf("programs/resuming.js"), store, JSON.stringify(messages)];
  const { out, err } = await node(program).ended;
  assert.equal(out, '["refunded 90"]\n', err);
});
