/** The handler gets what was decided, and a mistake is an `Invalid`. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { runInNewContext } from "node:vm";
import { atMost, Denied, Invalid, Kernel, tool } from "sharedos";
import { z } from "zod";
import { amountLeft, BIG, endings, REFUND, SMALL, shop } from "./shop.js";

function nested(levels, wrap = (inner) => [inner]) {
  let value = 1;
  for (let level = 0; level < levels; level++) value = wrap(value);
  return value;
}

function invalid(pattern) {
  return (error) => {
    assert.ok(error instanceof Invalid, error);
    assert.match(error.message, pattern);
    return true;
  };
}

test("what JSON cannot hold is refused before any validator meets it", async () => {
  const cycle = {};
  cycle.again = cycle;
  const revoked = Proxy.revocable({}, {});
  revoked.revoke();
  const endless = () => new Proxy([], { get: (_, key) => (key === "length" ? 2 ** 53 : 1) });
  const { call, runs, session } = await shop({
    input: z.object({ order: z.string(), total: z.number(), note: z.array(z.string()) }),
  });
  for (const [note, problem] of [
    [Number.NaN, /^note is NaN/],
    [-Infinity, /infinite/],
    [10n ** 400n, /too large/],
    [[1, undefined], /^note\.1 is of the type undefined/],
    [new Array(2 ** 32 - 1), /undefined/],
    [new Date(), /type Date/],
    [new Map(), /type Map/],
    [Buffer.alloc(1), /type Buffer/],
    [new (class Order {})(), /type Order/],
    [() => {}, /type function/],
    [Symbol(), /type symbol/],
    ["\ud800", /surrogate/],
    [{ "\udc00": 1 }, /surrogate/],
    [cycle, /holds itself/],
    [nested(126), /levels deep/],
    [nested(100_000), /levels deep/],
    [nested(60, (inner) => [inner, inner]), /limit on values/],
    [endless(), /limit on values/],
    [new Array(1000).fill("x".repeat(2 ** 20)), /limit on text/],
    [revoked.proxy, /threw TypeError/],
    [Object.defineProperty({}, "a", { enumerable: true, get: assert.fail }), /^note\.a threw/],
    [{ "$serde_json::private::Number": "1" }, /reserved/],
  ]) {
    await assert.rejects(call({ ...SMALL, note }), invalid(problem));
    invalid(problem)((await session.call("shop.refund", { ...SMALL, note })).error);
  }
  assert.deepEqual(runs, []);
});

test("the kernel checks a plain schema, and takes the deepest value", async () => {
  const { call, runs, session } = await shop();
  for (const given of [null, 5, "text", [], { order: 5, total: 1 }]) {
    await assert.rejects(call(given), Invalid);
  }
  assert.deepEqual(runs, []);
  await call({ ...SMALL, note: nested(125) });
  assert.ok((await session.call("shop.refund", { ...SMALL, note: nested(125) })).ok);
});

test("a validator that throws and a broken name give a result, and are on the record", async () => {
  const told = [];
  const input = z.object({ order: z.string().refine(() => assert.fail("hunter2")) });
  const { session, tenant } = await shop({ input, onError: (error) => told.push(error.message) });
  assert.match((await session.call("shop.refund", SMALL)).text, /^the arguments cannot be read/);
  assert.ok((await session.call("\ud800", SMALL)).error instanceof Denied);
  assert.deepEqual(await endings(tenant), ["failed", "denied"]);
  assert.match(told.join(), /shop\.refund threw .*hunter2/);
});

test("the handler gets a copy of plain data, each property read once", async () => {
  const { call, runs } = await shop();
  const orders = ["1001", "1002"];
  const given = {
    get order() {
      return orders.shift();
    },
    total: 1,
    note: [JSON.parse('{"__proto__":{"a":1}}'), runInNewContext("({ b: 2, c: undefined })")],
  };
  const calling = call(given);
  given.note.push("late");
  await calling;
  const note = [JSON.parse('{"__proto__":{"a":1}}'), { b: 2 }];
  assert.deepEqual(runs, [{ order: "1001", total: 1, note }]);
});

test("a bigint keeps every digit, there and back", async () => {
  const { call, runs, tenant } = await shop({ rules: [BIG] });
  const given = (last) => ({ order: "1001", total: 60, note: [{ id: 2n ** 70n + last }] });
  await assert.rejects(call(given(1n)), Denied);
  const [request] = await tenant.requests();
  assert.deepEqual(request.arguments, given(1n));
  await tenant.approve(request, { by: "human:ana" });
  await assert.rejects(call(given(2n)), Denied);
  await call({ ...given(1n), total: 60n });
  assert.deepEqual(runs[0].note, given(1n).note);
});

test("the validated value is decided, and the second parameter passes through", async () => {
  const input = z.object({
    order: z.string().trim(),
    total: z.number().default(7),
    note: z.string().refine(async (note) => note !== "bad", "is rude"),
  });
  const { call, runs, tenant, session } = await shop({ input, handler: (_, second) => second });
  const second = new Map();
  assert.equal(await call({ order: " 1001 ", note: "", extra: 1 }, second), second);
  assert.deepEqual(runs, [{ order: "1001", total: 7, note: "" }]);
  await assert.rejects(call({ ...SMALL, note: "bad" }), invalid(/^note: is rude$/));
  assert.equal(
    (await session.call("shop_refund", { ...SMALL, note: "bad" })).text,
    "note: is rude",
  );
  assert.deepEqual(
    [await endings(tenant), await amountLeft(tenant)],
    [["succeeded", "failed"], "493"],
  );
});

test("the handler gets an address in the spelling that was decided", async () => {
  const needs = { action: "send", resource: "mail:/{to:email}" };
  const send = tool({ name: "mail.send", input: z.object({ to: z.email() }), needs }, (it) => it);
  const { tenant, session } = await shop({ tools: [send] });
  await tenant.grant("agent:desk", "send", "mail:/");
  const sent = await session.within(() => send({ to: "bo@Shop.Example" }));
  assert.deepEqual(sent, { to: "bo@shop.example" });
});

test("a bad definition is refused at once", () => {
  const need = (resource) => ({ needs: { action: "refund", resource } });
  for (const [change, problem] of [
    [need("orders:/{ordr}"), /ordr/],
    [need("orders:/{order"), /order/],
    [{ name: undefined }, /name/],
    [{ name: "files.read" }, /built in/],
    [{ readonly: true }, /unknown field `readonly`.*`readOnly`/],
    [{ input: REFUND.schema }, /no Standard Schema/],
    [{ schema: undefined, input: z.object({ at: z.date() }) }, /gives no JSON Schema/],
    [{ schema: { type: 5 }, needs: [] }, /schema/i],
  ]) {
    assert.throws(() => tool({ ...REFUND, ...change }, () => {}), invalid(problem));
  }
  assert.throws(() => tool(REFUND), invalid(/handler/));
  assert.throws(() => tool(REFUND, async function* () {}), invalid(/generator/));
  assert.throws(() => tool(), Invalid);
});

test("a bad option or rule is refused when the kernel opens", async () => {
  for (const [options, problem] of [
    [{ rules: [{ ...BIG, tools: "shop.refnd" }] }, /shop\.refund/],
    [{ rules: [{ ...BIG, exceptActor: "agent:a" }] }, /`exceptActor`.*`exceptActors`/],
    [{ rules: [{ ...BIG, unlessArguments: atMost({ total: undefined }) }] }, /null/],
    [{ labels: [{ name: "a", resources: "ordres:/" }] }, /orders/],
    [{ rule: [BIG] }, /unknown field `rule`/],
    [{ tools: [() => {}] }, /not guarded/],
    [{ tools: [tool(REFUND, () => {})] }, /two tools/],
    [{ store: "mysql://db" }, /postgres/],
    [{ audit: [] }, /function/],
    [{ policy() {} }, /ceiling/],
    [{ sandbox: true, audit() {} }, /threads of its own/],
  ]) {
    await assert.rejects(shop(options), invalid(problem));
  }
  await assert.rejects(Kernel.open(null), Invalid);
});

test("so is a bad tenant, session or grant", async () => {
  const { kernel, tenant, session } = await shop();
  assert.throws(() => kernel.tenant("acme"), invalid(/owner/));
  assert.throws(() => tenant.session("agent:desk"), invalid(/id/));
  assert.throws(() => tenant.session("desk", "ticket"), Invalid);
  for (const bounds of [{ amont: 5 }, { amount: Number.NaN }, { until: new Date("x") }, 5]) {
    await assert.rejects(tenant.grant("agent:desk", "refund", "orders:/", bounds), Invalid);
  }
  await assert.rejects(tenant.approve("any"), invalid(/by/));
  await assert.rejects(session.shell("true"), invalid(/sandbox/));
  const twin = tool(REFUND, () => {});
  await assert.rejects(session.call(twin, SMALL), invalid(/another function/));
  await assert.rejects(
    session.within(() => twin(SMALL)),
    invalid(/another function/),
  );
});
