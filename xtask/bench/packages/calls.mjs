// Prints as JSON the `times` of the npm package and Cedar's in µs, or its `memory` in MB.

import { readFileSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import { Denied, Kernel, atMost, tool } from "sharedos";
import { z } from "zod";

// Node.js 22 aborts when it deoptimises a function into which it has inlined a call of Cedar's WebAssembly.
setFlagsFromString("--no-turbo-inline-js-wasm-calls");

const ROUNDS = 7;
const LINES = Array.from({ length: 2000 }, (_, n) => ({
  sku: `sku-${String(n).padStart(6, "0")}`,
  note: "returned unopened",
}));

const needs = { action: "refund", resource: "orders:/{order}", amount: "total" };
const input = z.object({ order: z.string(), total: z.number() });
const lines = z.array(z.object({ sku: z.string(), note: z.string() }));
const refund = tool({ name: "shop.refund", description: "", input, needs }, () => "refunded");
const refundLines = tool(
  { name: "shop.refund_lines", description: "", input: input.extend({ lines }), needs },
  () => "refunded",
);
const small = () => refund({ order: "1001", total: 20 });

/** @param {{ store?: string, budget?: boolean }} options */
async function desk({ store, budget } = {}) {
  const tools = ["shop.refund", "shop.refund_lines"];
  const big = { name: "big-refunds", ask: true, tools, unlessArguments: atMost({ total: 50 }) };
  const kernel = await Kernel.open({ store, tools: [refund, refundLines], rules: [big] });
  const acme = kernel.tenant("acme", { owner: "human:ana" });
  await acme.grant("agent:desk", "refund", "orders:/1001", budget ? { amount: 1e9, per: "1d" } : {});
  return acme.session("agent:desk", "ticket-88");
}

/**
 * A decision for which all that Cedar's package lets one prepare is prepared.
 * @param {string} order
 * @param {number} total
 */
async function cedar(order, total) {
  const { preparsePolicySet, statefulIsAuthorized } = await import("@cedar-policy/cedar-wasm/nodejs");
  const staticPolicies = readFileSync(new URL("refund.cedar", import.meta.url), "utf8");
  preparsePolicySet("refund", { staticPolicies });
  const request = {
    principal: { type: "Agent", id: "desk" },
    action: { type: "Action", id: "refund" },
    resource: { type: "Order", id: order },
    context: { total },
    preparsedPolicySetId: "refund",
    entities: [],
  };
  return () => statefulIsAuthorized(request).response.decision === "allow";
}

/**
 * @param {string} order
 * @param {number} total
 */
async function isAllowed(order, total) {
  try {
    return (await refund({ order, total })) === "refunded";
  } catch (error) {
    if (error instanceof Denied) return false;
    throw error;
  }
}

/**
 * The time of one call, in batches of `count`.
 * @param {() => unknown} call
 * @param {number} count
 */
async function median(call, count) {
  const times = [];
  for (const end = performance.now() + 200; performance.now() < end; ) {
    const start = performance.now();
    for (let n = 0; n < count; n++) {
      // Cedar answers at once, and must not pay for an `await`.
      const answer = call();
      if (!(answer instanceof Promise ? await answer : answer)) {
        throw new Error("a contender gave a wrong answer");
      }
    }
    times.push((performance.now() - start) / count);
  }
  return times.sort((a, b) => a - b)[times.length >> 1] * 1e3;
}

async function times() {
  const [plain, budgeted] = [await desk(), await desk({ budget: true })];
  const stored = await desk({ store: "node.db" });
  for (const [order, total, allowed] of [
    ["1001", 20, true],
    ["1001", 900, false],
    ["1002", 20, false],
  ]) {
    const ours = await plain.within(() => isAllowed(order, total));
    if (ours !== allowed || (await cedar(order, total))() !== allowed) {
      throw new Error(`a contender is wrong about ${total} on the order ${order}`);
    }
  }

  const contenders = {
    cedar: [plain, await cedar("1001", 20), 50],
    call: [plain, small, 50],
    denied: [plain, async () => !(await isAllowed("1002", 20)), 50],
    budget: [budgeted, small, 50],
    sqlite: [stored, small, 1],
    large: [plain, () => refundLines({ order: "1001", total: 20, lines: LINES }), 1],
  };
  const best = {};
  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, [session, call, count]] of Object.entries(contenders)) {
      best[name] = Math.min(await session.within(() => median(call, count)), best[name] ?? Infinity);
    }
  }
  return best;
}

async function memory() {
  /** @param {number} calls */
  async function after(calls) {
    for (let n = 0; n < calls; n++) await small();
    return process.memoryUsage.rss() / 1e6;
  }
  const session = await desk({ budget: true });
  return session.within(async () => ({ early: await after(100_000), late: await after(900_000) }));
}

console.log(JSON.stringify(await { times, memory }[process.argv[2]]()));
