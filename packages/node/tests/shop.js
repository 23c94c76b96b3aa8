/** What most tests start from. */

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { atMost, Kernel, tool } from "sharedos";

export const REFUND = {
  name: "shop.refund",
  needs: { action: "refund", resource: "orders:/{order}", amount: "total" },
  schema: {
    type: "object",
    properties: { order: { type: "string" }, total: { type: "number" }, note: {} },
    required: ["order", "total"],
  },
};

export const BIG = {
  name: "big-refunds",
  ask: true,
  tools: ["shop.refund"],
  unlessArguments: atMost({ total: 50 }),
};

export const SMALL = { order: "1001", total: 20 };

export const CONFINED = { skip: Boolean(process.env.SHAREDOS_TEST_NO_CONFINEMENT) };

/** A desk that may refund 500 on one order, and may ask. `runs` holds what the handler got. */
export async function shop({ handler = () => "refunded", input, id, ...options } = {}) {
  const runs = [];
  const refund = tool({ ...REFUND, input }, (given, second) => {
    runs.push(given);
    return handler(given, second);
  });
  const kernel = await Kernel.open({ ...options, tools: [refund, ...(options.tools ?? [])] });
  const tenant = kernel.tenant(id ?? randomUUID(), { owner: "human:ana" });
  await tenant.grant("agent:desk", "refund", "orders:/1001", { amount: 500 });
  await tenant.grant("agent:desk", "request", "sharedos:/escalation");
  const session = tenant.session("agent:desk", "ticket-88");
  const call = (given = SMALL, second = undefined) => session.within(() => refund(given, second));
  return { kernel, tenant, session, refund, call, runs };
}

/** How each of a tenant's calls ended. */
export async function endings(tenant) {
  const events = await tenant.events();
  return events.filter(({ type }) => type === "tool.invoked").map(({ outcome }) => outcome);
}

export async function amountLeft(tenant) {
  return (await tenant.grants()).find((grant) => grant.amountLeft !== null).amountLeft;
}

/** A folder that is removed after the test. */
export function folder(t) {
  const path = mkdtempSync(join(tmpdir(), "sharedos-"));
  t.after(() => rmSync(path, { recursive: true, force: true }));
  return path;
}

/** Each kind of store, as a function of the test. */
export const STORES = {
  SQLite: (t) => join(folder(t), "state.db"),
  PostgreSQL() {
    const url = process.env.SHAREDOS_TEST_POSTGRES;
    if (!url) throw new Error("set SHAREDOS_TEST_POSTGRES to the URL of a PostgreSQL database");
    return url;
  },
};

export function pathOf(relative) {
  return fileURLToPath(new URL(relative, import.meta.url));
}

/** Starts Node.js. `ended` gives its `status`, `signal`, `out` and `err`. */
export function node(words, options) {
  const child = spawn(process.execPath, words, options);
  const printed = { out: "", err: "" };
  child.stdout.on("data", (text) => (printed.out += text));
  child.stderr.on("data", (text) => (printed.err += text));
  const ended = once(child, "close").then(([status, signal]) => ({ status, signal, ...printed }));
  const died = () => ended.then(({ err }) => Promise.reject(new Error(`it ended: ${err}`)));
  /** Its first line. */
  const spoken = async () => {
    while (!printed.out.includes("\n")) await Promise.race([once(child.stdout, "data"), died()]);
    return printed.out.split("\n")[0];
  };
  return { child, ended, spoken };
}

/** A promise, with its `resolve`. */
export function gate() {
  let open;
  const promise = new Promise((resolve) => {
    open = resolve;
  });
  return Object.assign(promise, { open });
}
