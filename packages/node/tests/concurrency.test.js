/** One budget holds for all who share it, and tenants share nothing. */

import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { fork } from "node:child_process";
import { once } from "node:events";
import { test } from "node:test";
import { Worker } from "node:worker_threads";
import { currentCall, currentSession, Denied, Kernel, tool } from "sharedos";
import { amountLeft, endings, pathOf, REFUND, STORES, shop } from "./shop.js";

const SPENDING = pathOf("programs/spending.js");
const WORKERS = {
  "eight worker threads": [8, (workerData) => new Worker(SPENDING, { workerData })],
  "four processes": [4, (words) => fork(SPENDING, words)],
};

async function assertAllSpent({ tenant, kernel }, spent) {
  const succeeded = (await endings(tenant)).filter((outcome) => outcome === "succeeded");
  assert.deepEqual([spent, await amountLeft(tenant), succeeded.length], [500, "0", 100]);
  await kernel.close();
}

for (const [kind, storeOf] of Object.entries(STORES)) {
  test(`200 promises spend exactly 500 of 500 on ${kind}`, async (t) => {
    const desk = await shop({ store: storeOf(t), handler: () => new Promise(setImmediate) });
    const calls = Array.from({ length: 200 }, () => desk.call({ order: "1001", total: 5 }));
    for (const { reason } of await Promise.allSettled(calls)) {
      assert.ok(reason === undefined || reason instanceof Denied, reason);
    }
    await assertAllSpent(desk, desk.runs.length * 5);
  });

  for (const [who, [count, start]] of Object.entries(WORKERS)) {
    test(`${who} spend exactly 500 of 500 on ${kind}`, async (t) => {
      const store = storeOf(t);
      const desk = await shop({ store });
      const words = [store, desk.tenant.id, String(120 / count)];
      const workers = Array.from({ length: count }, () => start(words));
      const exits = Promise.all(workers.map((worker) => once(worker, "exit")));
      const heard = () => {
        const messages = Promise.all(workers.map((worker) => once(worker, "message")));
        return Promise.race([messages, exits.then(() => assert.fail("the workers have ended"))]);
      };
      await heard();
      const reports = heard();
      for (const worker of workers) (worker.postMessage ?? worker.send).call(worker, "go");
      const spent = (await reports).reduce((sum, [one]) => sum + one, 0);
      await exits;
      await assertAllSpent(desk, spent);
    });
  }
}

test("a thousand tenants never see each other's grants, labels or context", async () => {
  const own = new AsyncLocalStorage();
  const strays = [];
  const check = (id) => id === own.getStore() || strays.push([id, own.getStore()]);
  const turn = () => new Promise(setImmediate);
  const refund = tool(REFUND, async () => {
    await turn();
    check(currentCall().tenant);
    check(currentSession().tenant.id);
  });
  const peek = tool({ name: "shop.peek" }, () => {});
  const kernel = await Kernel.open({
    tools: [refund, peek],
    labels: [{ name: "peeked", tools: "shop.peek" }],
    rules: [{ name: "no-refund-after", after: "peeked", tools: "shop.refund" }],
    // It waits, so each operation is woken by the native module before its other ports are called.
    async grants({ tenant }) {
      check(tenant);
      await turn();
      return [{ actions: "call", resources: "shop:/tools/peek" }];
    },
    ceiling: (_, { tenant }) => Boolean(check(tenant)),
    audit: ([{ record }]) => check(record.namespaceId),
  });

  const serve = async (number) => {
    const tenant = kernel.tenant(own.getStore(), { owner: "human:ana" });
    const grant = await tenant.grant("agent:desk", "refund", `orders:/${number}`);
    await tenant.session("agent:desk", "ticket").within(async () => {
      if (number % 2) await peek();
      const ending = (order) => refund({ order: `${order}`, total: 1 }).catch((error) => error);
      assert.equal((await ending(number))?.rule, number % 2 ? "no-refund-after" : undefined);
      assert.ok((await ending(number + 1)) instanceof Denied);
    });
    assert.deepEqual(await tenant.grants(), [grant]);
  };
  // In waves, or a slow machine would miss the deadline of the port.
  for (let first = 0; first < 1000; first += 100) {
    const numbers = Array.from({ length: 100 }, (_, index) => first + index);
    await Promise.all(numbers.map((number) => own.run(`tenant-${number}`, serve, number)));
  }
  assert.deepEqual(strays, []);
});
