/** Nothing runs before its decision is recorded, and what is recorded is what happened. */

import assert from "node:assert/strict";
import { getEventListeners, once } from "node:events";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { currentCall, NoSession, ToolFailed, tool, Unavailable } from "sharedos";
import { amountLeft, endings, gate, SMALL, STORES, shop } from "./shop.js";

for (const [kind, store] of Object.entries({ memory: () => undefined, ...STORES })) {
  test(`the handler finds its own decision in ${kind}`, async (t) => {
    const handler = async () => {
      const { id, session } = currentCall();
      return (await session.tenant.events()).filter(({ callId }) => callId === id);
    };
    const { call, tenant, kernel } = await shop({ store: store(t), handler });
    const seen = (await call()).map(({ type, outcome }) => `${type} ${outcome}`);
    assert.deepEqual(seen, ["authorization.checked allowed"]);
    assert.deepEqual(await endings(tenant), ["succeeded"]);
    await kernel.prune();
    await kernel.close();
    await assert.rejects(call(), Unavailable);
  });
}

test("nothing runs until an async sink has taken the decision", async () => {
  const [asked, taken] = [gate(), gate()];
  const audit = (events) => {
    if (!events.some(({ outcome }) => outcome === "allowed")) return;
    asked.open();
    return taken;
  };
  const { call, runs } = await shop({ audit });
  const calling = call();
  await asked;
  await new Promise(setImmediate);
  assert.equal(runs.length, 0);
  taken.open();
  assert.equal(await calling, "refunded");
});

test("nothing runs or is spent when the sink fails", async () => {
  const full = new Error("the disk is full");
  const throwing = () => {
    throw full;
  };
  for (const audit of [throwing, async () => throwing()]) {
    const told = [];
    const { call, runs, tenant } = await shop({ audit, onError: (error) => told.push(error) });
    await assert.rejects(call(), (error) => {
      assert.ok(error instanceof Unavailable && error.cause === full);
      assert.match(error.message, /disk/);
      return !error.text.includes("disk");
    });
    assert.deepEqual([runs, told[0].port, await amountLeft(tenant)], [[], "audit", "500"]);
  }
});

test("a tool never runs outside a session", async () => {
  const { refund, runs } = await shop();
  await assert.rejects(refund(SMALL), NoSession);
  assert.throws(currentCall, NoSession);
  assert.deepEqual(runs, []);
});

test("the caller gets whatever was thrown, and the call has failed", async () => {
  const revoked = Proxy.revocable({}, {});
  revoked.revoke();
  for (const thrown of [new RangeError("no"), undefined, "text", revoked.proxy]) {
    const { call, tenant } = await shop({ handler: () => Promise.reject(thrown) });
    const [caught] = await call().catch((error) => [error]);
    assert.ok(caught === thrown);
    assert.deepEqual([await endings(tenant), await amountLeft(tenant)], [["failed"], "480"]);
  }
});

test("a model reads only a ToolFailed, and an unchanged one costs nothing", async () => {
  const told = [];
  const thrown = [
    new ToolFailed("It has shipped.", { code: "shipped", unchanged: true }),
    new Error("password=hunter2"),
    new ToolFailed("hunter2", { code: 404 }),
  ];
  const handler = () => Promise.reject(thrown.shift());
  const { session, tenant } = await shop({ handler, onError: (error) => told.push(error.cause) });
  const shipped = await session.call("shop_refund", SMALL);
  assert.deepEqual([shipped.ok, shipped.error.code], [false, "shipped"]);
  assert.match(shipped.text, /It has shipped/);
  assert.equal(await amountLeft(tenant), "500");
  while (thrown.length > 0) {
    assert.doesNotMatch((await session.call("shop.refund", SMALL)).text, /hunter2/);
  }
  assert.equal(told[0].message, "password=hunter2");
});

test("an inner tool's `unchanged` gives the outer one nothing back", async () => {
  const failure = new ToolFailed("No mail was sent.", { unchanged: true });
  const notify = tool({ name: "mail.notify" }, () => Promise.reject(failure));
  const { call, tenant } = await shop({ tools: [notify], handler: () => notify() });
  await tenant.grant("agent:desk", "call", "mail:/", { uses: 1 });
  await assert.rejects(call(), failure);
  const { usesLeft } = (await tenant.grants()).at(-1);
  assert.deepEqual([await amountLeft(tenant), usesLeft], ["480", 1]);
});

test("a model is told that the tool has run when its result is unusable", async () => {
  const { session } = await shop({ handler: () => Number.NaN, onError() {} });
  assert.match((await session.call("shop.refund", SMALL)).text, /The tool has run/);
});

test("a handler that returns a generator has failed", async () => {
  async function* later() {}
  for (const handler of [() => later(), async () => later()]) {
    const { call, tenant } = await shop({ handler });
    await assert.rejects(call(), { name: "Invalid", message: /generator/ });
    assert.deepEqual(await endings(tenant), ["failed"]);
  }
});

test("an abort before the handler cancels through the kernel", async () => {
  const controller = new AbortController();
  const audit = async (events) => {
    if (events.some(({ outcome }) => outcome === "allowed")) controller.abort(new Error("stop"));
  };
  const { call, runs, tenant } = await shop({ audit });
  await assert.rejects(call(SMALL, { abortSignal: controller.signal }), /stop/);
  await assert.rejects(call(SMALL, { signal: controller.signal }), /stop/);
  assert.deepEqual([runs, await endings(tenant)], [[], ["interrupted", "interrupted"]]);
});

for (const [outcome, handler] of Object.entries({
  interrupted: (signal) => sleep(2 ** 30, null, { signal }),
  succeeded: (signal) => once(signal, "abort"),
  failed: (signal) => once(signal, "abort").then(() => Promise.reject(new Error("other"))),
})) {
  test(`a handler unwinds from an abort, and has ${outcome}`, async () => {
    const [controller, started] = [new AbortController(), gate()];
    let whileUnwinding;
    const { call, tenant } = await shop({
      async handler(_, { signal }) {
        started.open();
        try {
          return await handler(signal);
        } finally {
          whileUnwinding = await endings(tenant);
        }
      },
    });
    const calling = call(SMALL, { signal: controller.signal });
    await started;
    controller.abort();
    const [{ status }] = await Promise.allSettled([calling]);
    assert.equal(status === "fulfilled", outcome === "succeeded");
    assert.deepEqual([whileUnwinding, await endings(tenant)], [[], [outcome]]);
    assert.deepEqual(getEventListeners(controller.signal, "abort"), []);
  });
}
