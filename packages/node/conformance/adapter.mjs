/**
 * Plays the conformance matrix through the public API, with tools and ports written in JavaScript.
 *
 * See "The packages" in docs/reference/conformance.md.
 */

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import {
  currentCall,
  Denied,
  Invalid,
  Kernel,
  SharedOSError,
  ToolFailed,
  tool,
  Unavailable,
} from "sharedos";

const FAULT_TEXT = "fault-text-for-the-host-alone";
const STORE_FAULTS = shared("store-faults.json");
const FILES = ["open/memo", "open/draft", "open/frozen/plan", "closed/ledger"];
const MAX_GRANTS = 4096;
const HOUR = 3_600_000;
/** A grant shows its uses only if it has a limit, so one with an amount alone gets this one. */
const AMPLE_USES = 1000;
/** For each need of a tool, its action and the argument that holds its path. */
const TOOLS = {
  "docs.read": { read: "path" },
  "docs.write": { write: "path" },
  "docs.copy": { read: "path", write: "to" },
  "mail.send": { send: "path" },
};

function shared(name) {
  const file = new URL(`../../../conformance/packages/${name}`, import.meta.url);
  return JSON.parse(readFileSync(file, "utf8"));
}

/** An address as text. */
function address({ kind, ...name }) {
  return `${kind}:${Object.values(name)[0]}`;
}

function segments(path) {
  return path ? path.split("/") : [];
}

/** A placeholder holds one segment, so a path is passed as `path`, `path1` and so on. */
function segmentName(argument, index) {
  return `${argument}${index || ""}`;
}

function depthOf(call) {
  return segments(call.with.path).length;
}

/** A call's arguments, with each path as its segments. */
function spread(call) {
  const input = { ...call.with };
  for (const argument of Object.values(TOOLS[call.tool] ?? {})) {
    for (const [index, segment] of segments(call.with[argument]).entries()) {
      input[segmentName(argument, index)] = segment;
    }
  }
  return input;
}

/** The call whose one need is what `ask` asks about. */
function callFor(ask) {
  const [namespace, path] = ask.on.split(":/");
  return { tool: `${namespace}.${ask.action}`, with: { path } };
}

function callsIn(step) {
  const ask = (step.leave ?? step).authorize;
  return step.call ?? step.hangUp ?? step.race ?? (ask ? callFor(ask) : []);
}

function hasBudget({ constraints, parentGrantId }) {
  return ("maxUses" in constraints || "maxAmount" in constraints) && parentGrantId === undefined;
}

function refusal(error, details) {
  const status = error instanceof Denied || error instanceof Unavailable ? "denied" : "failed";
  return { status, error: { code: error.code, message: error.text, details } };
}

function succeeded(output) {
  return { status: "succeeded", output };
}

function applies(rule, attempt) {
  const conditions = {
    under: (top) => `${attempt.resource}/`.startsWith(`${top}/`),
    tools: (namespace) => attempt.tool?.startsWith(`${namespace}.`),
    to: (to) => attempt.arguments?.to === to,
    actor: (actor) => attempt.parties.includes(actor),
    after: (label) => !attempt.isDiscovery && attempt.labels.includes(label),
  };
  return Object.entries(conditions).every(([key, holds]) => !rule[key] || holds(rule[key]));
}

/** The ports and the tools of a scenario's world, with their faults. */
class Stage {
  served = [];
  faults = new Set();
  /** Is called when a slow port or a handler that hangs begins to wait. */
  onWaiting = () => {};

  constructor({ rules, context }) {
    this.rules = rules;
    this.context = context;
    this.start = this.clock = Date.parse(context.now);
    this.beginStep();
  }

  beginStep() {
    this.stepBegan = Date.now();
    this.seen = { events: [], entered: {}, reported: [], handed: [] };
  }

  enter(port) {
    this.seen.entered[port] = (this.seen.entered[port] ?? 0) + 1;
  }

  failIf(fault) {
    if (this.faults.has(fault)) throw new Error(FAULT_TEXT);
  }

  /** A grant or its constraints, with each time on the same side of the real clock. */
  moved(wire) {
    const moved = { ...wire };
    for (const key of ["issuedAt", "revokedAt", "notBefore", "expiresAt"]) {
      if (!(key in wire)) continue;
      const isAhead = Date.parse(wire[key]) > this.clock;
      moved[key] = new Date(this.stepBegan + (isAhead ? HOUR : 0)).toISOString();
    }
    if (wire.constraints) moved.constraints = this.moved(wire.constraints);
    return moved;
  }

  grants = async ({ tenant, actor, authority }) => {
    const served = this.served.filter((it) => it.namespaceId === tenant).map(this.moved, this);
    if (actor !== address(this.context.actor)) {
      // The kernel asks about a delegator, and picks the ancestors out of the answer.
      this.failIf("ancestors-down");
      return served;
    }

    this.enter("grants");
    this.failIf("grants-down");
    if (this.faults.has("grants-hang")) await new Promise(() => {});
    const held = served.filter(
      ({ subject, issuer }) => address(subject) === actor && address(issuer) === authority,
    );
    return [...held, ...this.strays(held)];
  };

  /** What the armed faults add to the grants that are `held`. */
  strays(held) {
    const length = MAX_GRANTS + 1 - held.length;
    const changes = {
      "grant-malformed": [{ capabilities: [] }],
      "foreign-namespace": [{ namespaceId: "other" }],
      "foreign-actor": [{ subject: { kind: "agent", agentId: "other" } }],
      "foreign-issuer": [{ issuer: { kind: "human", userId: "other" } }],
      "too-many-grants": Array.from({ length }, (_, index) => ({ id: String(index) })),
    };
    const armed = [...this.faults].flatMap((fault) => changes[fault] ?? []);
    return armed.map((change) => ({ ...held[0], id: "extra", ...change }));
  }

  policy = () => {
    this.enter("policy");
    this.failIf("policy-down");
    return { value: this.rules, version: this.faults.has("policy-without-version") ? "" : "v7" };
  };

  ceiling = (attempt, _context, rules = this.rules) => {
    this.enter("ceiling");
    this.failIf("ceiling-panics");
    if (this.faults.has("ceiling-errs")) return Promise.reject(new Error(FAULT_TEXT));
    if (this.faults.has("ceiling-swaps-grant")) return { allowed: true, matchedGrantId: "other" };
    const refusing = rules.filter((rule) => !rule.label && applies(rule, attempt));
    const flat = refusing.find((rule) => !rule.ask);
    if (flat) return { rule: flat.name };
    return refusing.length === 0 || { rule: refusing.map(({ name }) => name), ask: true };
  };

  audit = async (events) => {
    this.failIf("audit-down");
    if (this.seen.entered.handler) this.failIf("audit-down-after-effect");
    if (this.faults.has("audit-slow-to-keep")) {
      this.onWaiting();
      await sleep(20);
    }
    this.seen.events.push(...events.map(({ record }) => record));
  };

  onError = (error) => {
    this.seen.reported.push(error.port);
  };

  /** Only a call whose caller is going to hang up has a signal. */
  async handle(input, { signal }, busy = "Try again.") {
    this.enter("handler");
    this.seen.handed.push([input, inspect(currentCall(), { depth: null })]);
    if (signal) {
      const aborted = once(signal, "abort");
      this.onWaiting();
      await aborted;
      signal.throwIfAborted();
    }
    const unchanged = this.faults.has("handler-changes-nothing");
    if (unchanged || this.faults.has("handler-fails")) {
      throw new ToolFailed(busy, { code: "busy", unchanged });
    }
  }

  /** The tools, for paths of `depth` segments. */
  tools(depth, spends) {
    const act = async (input, options) => {
      await this.handle(input, options);
      return [];
    };
    const fetch = async (input, options) => {
      await this.handle(input, options, "hidden-salary");
      return { name: "Bo", city: "hidden-city", pay: "hidden-salary" };
    };

    const tools = Object.entries(TOOLS).map(([name, needed]) => {
      const properties = { amount: {} };
      const needs = Object.entries(needed).map(([action, argument]) => {
        const names = Array.from({ length: depth }, (_, index) => segmentName(argument, index));
        for (const one of names) properties[one] = {};
        const resource = `${name.split(".")[0]}:/${names.map((it) => `{${it}}`).join("/")}`;
        return { action, resource, amount: spends ? "amount" : undefined };
      });
      return tool({ name, needs, schema: { type: "object", properties } }, act);
    });
    const needs = { action: "fetch", resource: "docs:/record" };
    return [...tools, tool({ name: "docs.record", needs, schema: { type: "object" } }, fetch)];
  }
}

/** Takes a scenario's steps. */
class Player {
  /** Both by the depth of a call's path. */
  kernels = new Map();
  sessions = new Map();
  /** The most uses of each grant whose spending is shown. */
  limits = new Map();

  constructor(scenario) {
    this.scenario = scenario;
    this.stage = new Stage(scenario);
  }

  async build(folder) {
    const { context, grants, rules, steps } = this.scenario;
    const calls = steps.flatMap(callsIn);
    if (calls.some((call) => call.tool === "shell.run")) {
      this.files = projectIn(folder);
      const kernel = await Kernel.open({
        sandbox: true,
        rules: rules.map(({ name, under }) => ({ name, resources: under })),
        onError: this.stage.onError,
      });
      this.kernels.set(0, kernel);
      this.stored = grants;
    } else {
      // A need has a fixed depth, so each depth has a kernel. Several share one store.
      const depths = new Set(calls.length > 0 ? calls.map(depthOf) : [1]);
      const faults = steps.flatMap((step) => step.faults ?? []);
      if (depths.size > 1 || faults.some((fault) => fault in STORE_FAULTS)) {
        this.store = join(folder, "state.db");
      }
      const spends = calls.some((call) => "amount" in call.with);
      for (const depth of depths) this.kernels.set(depth, await this.kernel(depth, spends));
      // Only a stored grant shows what it has spent.
      this.stored = grants.filter(hasBudget);
    }
    this.stage.served = grants.filter((grant) => !this.stored.includes(grant));
    const [first] = this.kernels.values();
    this.tenant = this.tenantOf(first, context);
    for (const grant of this.stored) await this.issue(grant);
  }

  kernel(depth, spends) {
    const { stage, store, scenario } = this;
    const labels = stage.rules.filter((rule) => rule.label);
    return Kernel.open({
      store,
      tools: stage.tools(depth, spends),
      labels: labels.map(({ name, under }) => ({ name, resources: under })),
      grants: stage.grants,
      policy: ["both", "source"].includes(scenario.policy) ? stage.policy : undefined,
      ceiling: ["both", "ceiling"].includes(scenario.policy) ? stage.ceiling : undefined,
      audit: stage.audit,
      onError: stage.onError,
    });
  }

  tenantOf(kernel, { namespaceId, owner }) {
    return kernel.tenant(namespaceId, { owner: address(owner), files: this.files });
  }

  async issue(grant) {
    const { id, subject, capabilities, constraints } = grant;
    if (capabilities.length !== 1) throw new Error(`the stored grant ${id} needs one capability`);
    const [{ actions, resource, scope, view }] = capabilities;
    if (hasBudget(grant)) this.limits.set(id, constraints.maxUses ?? AMPLE_USES);
    const place = `${resource.namespace}:/${resource.path.join("/")}`;
    await this.tenant.grant(address(subject), actions, place, {
      id,
      exact: scope === "exact",
      view,
      uses: this.limits.get(id),
      amount: constraints.maxAmount,
      per: constraints.per,
      delegable: constraints.delegationDepth,
    });
  }

  async observe(step) {
    const { stage, tenant, limits } = this;
    stage.beginStep();
    const [filed, kept] = [await tenant.requests(), await this.storedEvents()];
    const result = await this.take(step);
    stage.seen.entered.escalations = (await tenant.requests()).length - filed.length;
    stage.seen.events.push(...(await this.storedEvents()).slice(kept.length));
    const spent = {};
    for (const { id, usesLeft } of await tenant.grants({ all: true })) {
      if (limits.has(id) && usesLeft !== null) spent[id] = limits.get(id) - usesLeft;
    }
    return { ...stage.seen, result, spent };
  }

  /** A kernel with a sandbox can have no `audit`, so its record is read from the store. */
  async storedEvents() {
    return this.files ? (await this.tenant.events()).map(({ record }) => record) : [];
  }

  async take(step) {
    const [[kind, given]] = Object.entries(step);
    switch (kind) {
      case "faults":
        return this.arm(new Set(given));
      case "clock":
        return this.setClock(given);
      case "revoke":
        return this.revoke(given);
      case "open":
        return this.open(given);
      case "call":
        return this.call(given);
      case "race":
        return Promise.all(given.map((call) => this.call(call)));
      case "hangUp":
        return this.leave((signal) => this.call(given, signal));
      case "leave":
        // A question takes no signal, so its caller can only stop waiting for it.
        return this.leave(() => this.take(given));
      case "authorize": {
        const call = callFor(given);
        return this.wire(await this.sessions.get(depthOf(call)).prepare(call.tool, spread(call)));
      }
      case "list":
        return this.session.tools().then(succeeded, (error) => {
          if (error instanceof SharedOSError) return refusal(error);
          throw error;
        });
      default:
        throw new Error(`the API has no entry point for ${kind}`);
    }
  }

  arm(faults) {
    for (const [fault, { arm, disarm }] of Object.entries(STORE_FAULTS)) {
      if (faults.has(fault) === this.stage.faults.has(fault)) continue;
      // Two copies of SQLite in one process would undo each other's locks.
      const program =
        "new (require('node:sqlite').DatabaseSync)(process.argv[1]).exec(process.argv[2])";
      const options = ["--no-warnings", "--eval", program];
      execFileSync(process.execPath, [...options, this.store, faults.has(fault) ? arm : disarm]);
    }
    this.stage.faults = faults;
  }

  async setClock(seconds) {
    const clock = this.stage.start + seconds * 1000;
    // The times at which a grant was used cannot be moved.
    if (this.stored.some((grant) => "per" in grant.constraints)) {
      await sleep(clock - this.stage.clock);
    }
    this.stage.clock = clock;
  }

  async revoke(id) {
    const served = this.stage.served.find((grant) => grant.id === id);
    if (served) served.revokedAt = new Date(this.stage.clock).toISOString();
    else await this.tenant.revoke(id);
  }

  open(changes) {
    const context = { ...this.scenario.context, ...changes };
    // Whatever is no part of a context is offered to the API as it is.
    const isUnknown = ([key]) => !(key in this.scenario.context) && key !== "session";
    const authority = address(context.authority);
    const options = {
      purpose: context.purpose,
      via: authority === address(context.owner) ? undefined : authority,
      ...Object.fromEntries(Object.entries(changes).filter(isUnknown)),
    };
    try {
      for (const [depth, kernel] of this.kernels) {
        const tenant = this.tenantOf(kernel, context);
        this.session = tenant.session(
          address(context.actor),
          context.session ?? "default",
          options,
        );
        this.sessions.set(depth, this.session);
      }
    } catch (error) {
      if (!(error instanceof Invalid)) throw error;
      return { status: "denied", error: { code: "invalid_context", message: error.message } };
    }
    this.stage.context = context;
    return succeeded(null);
  }

  async call(call, signal) {
    if (call.id) throw new Error("the API takes no id for a call");
    const session = this.sessions.get(depthOf(call));
    return this.wire(await session.call(call.tool, spread(call), { signal }));
  }

  /** A result in the protocol's form. */
  async wire({ text, output, error }) {
    const { seen } = this.stage;
    seen.handed.push(text);
    if (!error) return succeeded(output);
    const request = error.requestId && (await this.session.wait(error.requestId, { timeout: 0 }));
    // An error names only the first of the rules that ask.
    const asking = seen.events.map(({ metadata }) => metadata?.ask);
    return refusal(error, {
      request,
      ask: asking.find((rules) => rules && rules[0] === error.rule),
    });
  }

  /** Leaves an operation once it waits for a port or a handler, and lets it end. */
  async leave(begin) {
    const caller = new AbortController();
    const abandoned = once(caller.signal, "abort").then(() => ({ status: "abandoned" }));
    this.stage.onWaiting = () => caller.abort();
    const operation = begin(caller.signal);
    const result = await Promise.race([operation, abandoned]);
    await operation.catch((error) => {
      if (error !== caller.signal.reason) throw error;
    });
    return result;
  }
}

function projectIn(folder) {
  const root = join(folder, "project");
  for (const name of FILES) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), `text of ${name}`);
  }
  return root;
}

async function play(scenario) {
  const folder = mkdtempSync(join(tmpdir(), "sharedos-conformance-"));
  const player = new Player(scenario);
  try {
    await player.build(folder);
    const observations = [];
    for (const step of scenario.steps) observations.push(await player.observe(step));
    return observations;
  } finally {
    for (const kernel of player.kernels.values()) await kernel.close();
    rmSync(folder, { recursive: true });
  }
}

async function obstacleToConfinement() {
  const kernel = await Kernel.open({ sandbox: true });
  const tenant = kernel.tenant("acme", { owner: "human:ana" });
  await tenant.grant("agent:scout", "run", "shell:/");
  const { error } = await tenant
    .session("agent:scout", "trial")
    .call("shell.run", { command: ":" });
  await kernel.close();
  return error?.code === "sandbox_unavailable" ? error : undefined;
}

async function declarations() {
  const groups = shared("declarations.json");
  const obstacle = await obstacleToConfinement();
  if (obstacle) {
    const reason = `This machine cannot confine a process: ${obstacle.message}`;
    groups.push({ status: "notImplemented", reason, rows: ["confined-tool-process"] });
  }
  return groups.flatMap(({ rows, ...excuse }) => rows.map((row) => ({ row, ...excuse })));
}

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  console.log(JSON.stringify(await (request.play ? play(request.play) : declarations())));
}
