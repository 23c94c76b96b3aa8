/** The ports that a program writes, each of which fails closed. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { ApprovalRequired, Denied, Unavailable } from "sharedos";
import { SMALL, shop } from "./shop.js";

test("a program's grants count beside the stored ones, with one budget", async () => {
  const until = new Date(Date.now() + 3_600_000);
  const grants = async () => [{ actions: "refund", resources: "orders:/7", uses: 1, until }];
  const { call } = await shop({ grants });
  await call();
  await call({ order: "7", total: 1 });
  await assert.rejects(call({ order: "7", total: 1 }), Denied);
});

test("the ceiling gets the policy, and can refuse or ask", async () => {
  const { call, tenant } = await shop({
    policy: async () => ({ value: new Map([[13, { rule: "unlucky" }]]), version: "1" }),
    ceiling: ({ amount, arguments: given }, _, refusals) =>
      refusals.get(given?.total) ?? (amount === "99" ? { rule: "large", ask: true } : true),
  });
  await call();
  await assert.rejects(call({ ...SMALL, total: 13 }), { name: "Denied", rule: "unlucky" });
  const asked = await call({ ...SMALL, total: 99 }).catch((error) => error);
  assert.ok(asked instanceof ApprovalRequired);
  await tenant.approve(asked.requestId, { by: "human:ana" });
  await call({ ...SMALL, total: 99 });
});

const broken = () => assert.fail("broken");
for (const [fault, ports] of Object.entries({
  "a ceiling that returns nothing": { ceiling() {} },
  "a ceiling that returns a promise": { ceiling: async () => true },
  "a ceiling that rejects": { ceiling: async () => broken() },
  "a ceiling that throws": { ceiling: broken },
  "a ceiling that returns 1": { ceiling: () => 1 },
  "a policy with no version": { policy: () => ({ value: 1 }), ceiling: () => true },
  "a source that rejects": { grants: async () => broken() },
  "a source that returns nothing": { grants() {} },
  "a source with a bad grant": { grants: () => [{ actions: "refund" }] },
  "a source that never answers": { grants: () => new Promise(() => {}) },
})) {
  test(`${fault} allows nothing, and is reported`, async () => {
    const told = [];
    const { call, runs } = await shop({ ...ports, onError: (error) => told.push(error) });
    await assert.rejects(call(), Unavailable);
    assert.deepEqual(runs, []);
    assert.ok(told[0] instanceof Unavailable && told[0].port);
  });
}

test("a hook that fails is only a warning", async (t) => {
  const warn = t.mock.method(process, "emitWarning", () => {});
  const { call } = await shop({ grants: broken, onError: async () => broken() });
  await assert.rejects(call(), Unavailable);
  await new Promise(setImmediate);
  assert.match(warn.mock.calls[0].arguments[0], /^onError threw/);
});
