/** Grants, requests and listings, as a program is shown them. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";
import { ApprovalRequired, Invalid, Kernel, tool, Unavailable } from "sharedos";
import { amountLeft, BIG, folder, STORES, shop } from "./shop.js";

const LARGE = { order: "1001", total: 90 };

test("an approval covers the very call, once", async () => {
  const { call, tenant, session, runs } = await shop({ rules: [BIG] });
  const { error } = await session.prepare("shop.refund", LARGE);
  const [request] = await tenant.requests();
  assert.deepEqual([request.id, request.rules], [error.requestId, ["big-refunds"]]);
  assert.ok(request.at instanceof Date);
  assert.equal((await session.wait(request.id, { timeout: 0 })).status, "pending");
  await assert.rejects(tenant.approve(request, { by: "agent:desk" }), Invalid);

  const waiting = session.wait(request.id);
  await tenant.approve(request, { by: "human:ana" });
  assert.equal((await waiting).status, "approved");
  assert.ok((await session.prepare("shop.refund", LARGE)).ok);
  assert.deepEqual([runs, await amountLeft(tenant)], [[], "500"]);
  await assert.rejects(call({ ...LARGE, total: 91 }), ApprovalRequired);
  await call(LARGE);
  await assert.rejects(call(LARGE), ApprovalRequired);
});

test("a wait can be aborted, and a rejection gives its reason", async () => {
  const { call, tenant, session } = await shop({ rules: [BIG] });
  const { requestId } = await call(LARGE).catch((error) => error);
  const controller = new AbortController();
  setImmediate(() => controller.abort());
  await assert.rejects(session.wait(requestId, { signal: controller.signal }), {
    name: "AbortError",
  });
  await tenant.reject(requestId, { reason: "Offer a voucher." });
  assert.equal((await session.wait(requestId)).reason, "Offer a voucher.");
  await assert.rejects(call(LARGE), { name: "Denied" });
});

test("a grant is known by its meaning", async () => {
  const { tenant } = await shop();
  const grant = (more) => tenant.grant("agent:a", ["b", "c"], "d:/", { for: "1h", ...more });
  const first = await grant();
  assert.deepEqual(first.allows, [{ actions: ["b", "c"], resource: "d:/", exact: false }]);
  assert.ok(first.until > new Date());
  assert.equal((await grant({ uses: undefined })).id, first.id);
  assert.equal((await grant({ id: "again" })).id, "again");
});

test("a session lists and explains only what it may use", async () => {
  const hidden = tool({ name: "shop.close" }, () => {});
  const { call, session, tenant } = await shop({ tools: [hidden] });
  const names = (await session.tools()).map(({ modelName }) => modelName);
  assert.deepEqual(names, ["sharedos_escalate", "shop_refund"]);
  await assert.rejects(session.within(hidden), { name: "Denied", code: "tool_unavailable" });
  const other = { order: "1002", total: 1 };
  const needs = [{ actions: ["refund"], resource: "orders:/1002", exact: true }];
  await assert.rejects(call(other), { code: "no_matching_grant", needs });
  assert.deepEqual((await session.explain("shop_refund", other)).needs, needs);
  const [last] = await tenant.events({ outcome: "denied", since: new Date(0), limit: 1 });
  assert.equal(last.tool, "shop.refund");
});

test("a store that cannot be opened fails at once", async (t) => {
  await assert.rejects(Kernel.open({ store: folder(t) }), Unavailable);
});

test("each object prints readably, and none shows a password", async () => {
  const { kernel, tenant, session, refund } = await shop({ store: STORES.PostgreSQL() });
  assert.deepEqual(
    [kernel, tenant, session, refund].map((it) => inspect(it)),
    [
      "[Kernel in PostgreSQL, with shop.refund]",
      `[Tenant ${tenant.id} of human:ana]`,
      `[Session ticket-88 of agent:desk, in ${tenant.id}]`,
      "[Tool shop.refund]",
    ],
  );
  await kernel[Symbol.asyncDispose]();
});
