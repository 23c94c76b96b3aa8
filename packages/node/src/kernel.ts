/** The kernel. */

/// <reference lib="esnext.disposable" preserve="true" />

import { inspect } from "node:util";
import { type Definition, definitionOf } from "./definition.js";
import { drive } from "./driver.js";
import { Invalid } from "./errors.js";
import { watchExit } from "./exit.js";
import { write } from "./json.js";
import { checked, type NativeKernel, native } from "./native.js";
import { expectObject, table, tables } from "./options.js";
import { packaged } from "./platform.js";
import type { Ports } from "./ports.js";
import { Tenant } from "./tenant.js";
import type { Label, Rule } from "./terms.js";
import type { AnyTool } from "./tool.js";
import { stepper } from "./waking.js";

/** What the commands of `Session.shell` get, besides the tenant's files. */
export interface Sandbox {
  /** More of the machine to read, such as an interpreter's folder. */
  read?: readonly string[] | undefined;
  /** Their variables. They get none of this process's. */
  env?: Readonly<Record<string, string>> | undefined;
  /** A folder that keeps each session's home. By default the homes end with the kernel. */
  homes?: string | undefined;
}

/** What a kernel is opened with. */
export interface KernelOptions<PolicyValue = unknown> extends Ports<PolicyValue> {
  /** A SQLite file or a `postgres://` URL. Without one, all is kept in memory. */
  store?: string | undefined;
  /** Functions that `tool` has guarded. */
  tools?: readonly AnyTool[] | undefined;
  /** What is refused, or asked about, whatever has been granted. */
  rules?: readonly Rule[] | undefined;
  /** What marks a session, for rules with `after`. */
  labels?: readonly Label[] | undefined;
  /** Gives sessions a `shell`. It needs Linux and bubblewrap. */
  sandbox?: boolean | Sandbox | undefined;
}

/** What a tenant has besides its id. */
export interface TenantOptions {
  /** Who issues its grants and answers its requests, such as `human:ana`. */
  owner: string;
  /** The folder that is `files:/` to the file tools and the sandbox. */
  files?: string | undefined;
  /** Rules after the kernel's. They hold for the sessions of the object that is returned. */
  rules?: readonly Rule[] | undefined;
}

/**
 * Decides and records each call of its tools, for any number of tenants.
 *
 * One kernel serves a whole thread. Worker threads and processes each open their own on one `store`.
 */
export class Kernel {
  /** @internal */
  readonly ports: Ports;
  /** @internal By each name that a model may use. */
  readonly definitions = new Map<string, Definition>();
  readonly #native: NativeKernel;
  readonly #place: string;
  #unwatch: (() => void) | undefined;

  /** Checks the tools and the rules, and opens the store. */
  static async open<PolicyValue = undefined>(
    options: KernelOptions<PolicyValue> = {},
  ): Promise<Kernel> {
    const kernel = new Kernel(expectObject(options, "the options") as KernelOptions);
    await kernel.#start("open");
    kernel.#unwatch = watchExit(Boolean(options.store ?? options.audit));
    return kernel;
  }

  private constructor(options: KernelOptions) {
    const { tools = [], rules, labels, sandbox, ...others } = options;
    const { grants, policy, ceiling, audit, onError, ...rest } = others;
    this.ports = { grants, policy, ceiling, audit, onError };
    const supplied = Object.entries(this.ports).filter(([, port]) => port !== undefined);
    for (const [name, port] of supplied) {
      if (typeof port !== "function") throw new Invalid(`\`${name}\` must be a function`);
    }

    const natives = this.#learn(tools);
    const written = write({
      ...table(rest),
      rules: tables(rules, "a rule"),
      labels: tables(labels, "a label"),
      sandbox: sandbox
        ? { ...table(sandbox === true ? {} : sandbox, "`sandbox`"), helper: packaged("sharedos") }
        : null,
      ports: supplied.map(([name]) => name).filter((name) => name !== "onError"),
    });
    this.#native = checked(() => new native.Kernel(written, natives));
    // A URL can hold a password.
    this.#place = rest.store?.includes("://") ? "PostgreSQL" : (rest.store ?? "memory");
  }

  #learn(tools: readonly AnyTool[]) {
    if (!Array.isArray(tools)) throw new Invalid("`tools` must be an array");
    const natives = [];
    for (const [index, guarded] of tools.entries()) {
      const definition = definitionOf(guarded);
      if (definition === undefined) {
        throw new Invalid(`tools[${index}] is not guarded; give a function that \`tool\` returned`);
      }
      if (definition.native === undefined) continue;
      natives.push(definition.native);
      const modelName = definition.native.modelName();
      if (!this.definitions.has(modelName)) this.definitions.set(modelName, definition);
      this.definitions.set(definition.name, definition);
    }
    return natives;
  }

  /** One customer, whose grants, labels and record no other sees. `id` is its name in the store. */
  tenant(id: string, options: TenantOptions): Tenant {
    const { rules, ...rest } = expectObject(options, "the tenant's options, with its `owner`,");
    const written = write({ ...table({ ...rest, id }), rules: tables(rules, "a rule") });
    const native = checked(() => this.#native.tenant(written));
    return new Tenant(this, native, id, rest.owner);
  }

  /** Removes what the store no longer needs. Call it about once an hour. */
  async prune(): Promise<void> {
    await this.#start("prune");
  }

  /** Refuses further calls, gives those under way five seconds, and closes the store. */
  async close(): Promise<void> {
    await this.#start("close");
    this.#unwatch?.();
  }

  /** Closes it at the end of an `await using` block. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #start(method: string): Promise<unknown> {
    return drive(() => this.#native.start(stepper, method), this.ports);
  }

  /** @internal */
  [inspect.custom](): string {
    const tools = new Set([...this.definitions.values()].map(({ name }) => name));
    return `[Kernel in ${this.#place}, with ${[...tools].sort().join(", ") || "no tools"}]`;
  }
}
