/** A process that ends in mid-call leaves a whole record, and ends as it would have. */

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { Kernel } from "sharedos";
import { endings, node, pathOf, STORES, shop } from "./shop.js";

const CASES = [
  ["SQLite", "exit", 7, "interrupted"],
  ["PostgreSQL", "exit", 7, "interrupted"],
  ["SQLite", "uncaught", 1, "interrupted"],
  ["SQLite", "stalled", 0, "interrupted"],
  ["SQLite", "terminated", 0, "interrupted"],
  ["SQLite", "interrupt", "SIGINT", "interrupted"],
  ["PostgreSQL", "interrupt", "SIGINT", "interrupted"],
  ["SQLite", "alone", "SIGINT", "interrupted"],
  ["SQLite", "listening", 0, "succeeded"],
];

for (const [kind, way, end, outcome] of CASES) {
  test(`${way}, on ${kind}, ends with ${end} and is recorded as ${outcome}`, async (t) => {
    const [store, id] = [STORES[kind](t), randomUUID()];
    const { child, ended, spoken } = node([pathOf("programs/leaving.js"), store, id, way]);
    if (["interrupt", "alone", "listening"].includes(way)) {
      await spoken();
      child.kill("SIGINT");
    }
    const { status, signal, out, err } = await ended;
    assert.equal(status ?? signal, end, err);
    if (way === "exit") assert.match(out, /interrupted\n$/);
    const kernel = await Kernel.open({ store });
    assert.deepEqual(await endings(kernel.tenant(id, { owner: "human:ana" })), [outcome]);
    await kernel.close();
  });
}

test("Ctrl-C is watched only while a store is open, and a call adds no listener", async (t) => {
  const before = process.listenerCount("SIGINT");
  await (await shop()).call();
  assert.equal(process.listenerCount("SIGINT"), before);

  const { call, kernel } = await shop({ store: STORES.SQLite(t) });
  const added = [];
  process.on("newListener", (event) => added.push(event));
  await call();
  assert.deepEqual(added, []);
  await kernel.close();
  assert.equal(process.listenerCount("SIGINT"), before);
});

test("a worker thread can be terminated at any point", async (t) => {
  const { status, err } = await node([pathOf("programs/terminating.js"), STORES.SQLite(t)]).ended;
  assert.deepEqual([status, err], [0, ""]);
});
