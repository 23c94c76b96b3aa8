/** One conversation of one agent. */

import { inspect, types } from "node:util";
import { current } from "./context.js";
import { type Definition, definitionOf } from "./definition.js";
import { type Body, drive } from "./driver.js";
import {
  describe,
  Invalid,
  readError,
  type ShownError,
  ToolFailed,
  Unavailable,
} from "./errors.js";
import { copyInput, type Json, type JsonObject, write } from "./json.js";
import type { NativeSession } from "./native.js";
import { expectObject, table } from "./options.js";
import { report } from "./ports.js";
import {
  type Answer,
  type Explanation,
  type Result,
  read,
  type ShellOutput,
  type ToolInfo,
} from "./records.js";
import { validate } from "./schema.js";
import type { ShellInput } from "./shell.js";
import type { Tenant } from "./tenant.js";
import type { Bounds, Words } from "./terms.js";
import type { AnyTool, CallOptions } from "./tool.js";
import { stepper } from "./waking.js";

/** What a session may have besides its actor and id. */
export interface SessionOptions {
  /** What it acts for, for grants that name a purpose. */
  purpose?: string | undefined;
  /** The agent that delegated its grants, if they are not the owner's. */
  via?: string | undefined;
}

/**
 * An agent at work. `Tenant.session` gives it, and `within` makes it the current one.
 *
 * It holds no authority. Each operation loads the grants anew, so an approval or a revocation counts
 * at once.
 */
export class Session {
  readonly tenant: Tenant;
  readonly actor: string;
  readonly id: string;
  readonly purpose: string | undefined;
  readonly via: string | undefined;
  readonly #native: NativeSession;

  /** @internal */
  constructor(
    tenant: Tenant,
    native: NativeSession,
    { actor, id, purpose, via }: SessionOptions & { actor: string; id: string },
  ) {
    this.tenant = tenant;
    this.actor = actor;
    this.id = id;
    this.purpose = purpose;
    this.via = via;
    this.#native = native;
  }

  /**
   * Calls `work`, in which and in all that it starts, guarded functions act for this session. If it
   * returns a generator, so does that, whoever iterates it.
   */
  within<T>(work: () => T): T {
    if (typeof work !== "function") {
      throw new Invalid("`within` takes a function, as in `session.within(() => refund(…))`");
    }
    const here = { session: this, call: current.getStore()?.call };
    const result = current.run(here, work);
    if (types.isGeneratorObject(result)) {
      for (const name of ["next", "return", "throw"] as const) {
        const step = result[name].bind(result);
        result[name] = (given?: unknown) => current.run(here, step, given);
      }
    }
    return result;
  }

  /** The tools that the actor may use, in order of name. */
  async tools(): Promise<ToolInfo[]> {
    return (await this.#start("tools", {})) as ToolInfo[];
  }

  /**
   * Makes the call that a model asked for, and gives what to tell the model. A refusal, an outage and
   * an error of the handler are all in the result, and are not thrown.
   *
   * @param tool A name, a `modelName` or a guarded function.
   * @param options The handler's second parameter.
   */
  call(tool: string | AnyTool, input?: unknown, options?: CallOptions | object): Promise<Result> {
    return this.#forAModel("call", tool, input, options);
  }

  /**
   * Decides a call, and puts it to a person if a rule asks. It runs and spends nothing, and the call
   * is decided again when it is made.
   */
  prepare(tool: string | AnyTool, input?: unknown): Promise<Result> {
    return this.#forAModel("prepare", tool, input);
  }

  /** What would be decided about a call, and why. Nothing is recorded or filed. */
  async explain(tool: string | AnyTool, input?: unknown): Promise<Explanation> {
    const { shown, problem } = await this.#about("explain", tool, input);
    const explanation = read<Explanation>(shown);
    return problem && explanation.problem ? { ...explanation, problem: problem.text } : explanation;
  }

  /** Waits until one of this actor's requests is answered, or for `timeout` seconds. */
  async wait(
    requestId: string,
    options: CallOptions & { timeout?: number | undefined } = {},
  ): Promise<Answer> {
    const { timeout, signal, abortSignal, ...unknown } = expectObject(options, "the options");
    const input = table({ ...unknown, id: requestId, seconds: timeout });
    return (await this.#start("wait", input, { signal, abortSignal })) as Answer;
  }

  /**
   * Passes part of a `delegable` grant on to a sub-agent, and gives that one's session.
   *
   * The part spends its parent's budget, counts only in this conversation, and ends with its parent
   * or after a day. The two sessions share their labels. Call it again to pass on more.
   */
  async delegate(
    to: string,
    actions: Words,
    resources: Words,
    bounds: Bounds = {},
  ): Promise<Session> {
    const terms = table({ ...expectObject(bounds, "the bounds"), to, actions, resources });
    await this.#start("delegate", terms);
    return this.tenant.session(to, this.id, { purpose: this.purpose, via: this.actor });
  }

  /**
   * Gives `command` to `sh -c` in the sandbox, where each file and connection needs a grant. It needs
   * a kernel with `sandbox`, and `run` on `shell:/`.
   */
  async shell(
    command: string,
    options: Omit<ShellInput, "command"> & CallOptions = {},
  ): Promise<ShellOutput> {
    const { signal, abortSignal, ...input } = expectObject(options, "the options");
    return this.confine({ ...input, command }, { signal, abortSignal });
  }

  /** @internal */
  async confine(input: ShellInput, options: unknown): Promise<ShellOutput> {
    return read(await this.#start("shell", copyInput(input), options));
  }

  /** @internal Has the kernel refuse a call of a tool that is not listed. */
  async recordIfHidden(tool: string): Promise<void> {
    if ((await this.tools()).some(({ name }) => name === tool)) return;
    // With these arguments nothing can run, even if the tool has just been granted.
    await this.#start("call", { tool, arguments: null });
  }

  /** @internal A call that the program makes itself. */
  invoke(
    { name, native, handler }: Required<Pick<Definition, "name" | "native" | "handler">>,
    input: Json,
    options: unknown,
  ): Promise<unknown> {
    const text = write(input);
    const start = () => this.#native.invoke(stepper, native, text);
    const body = this.#body(name, handler, input, options, false);
    return drive(start, this.tenant.kernel.ports, options, body);
  }

  async #forAModel(method: string, tool: unknown, input: unknown, options?: unknown) {
    const { shown, problem } = await this.#about(method, tool, input, options);
    const { text, output, error } = shown as { text: string; output: Json; error?: ShownError };
    if (!error) return { ok: true, text, output, error: null } as const;
    if (problem && error.kind === "Invalid") {
      problem.code = "invalid_tool_arguments";
      return { ok: false, text: problem.text, output, error: problem } as const;
    }
    return { ok: false, text, output, error: readError(error) } as const;
  }

  /** An operation on a call, with the very arguments that a direct call would have. */
  async #about(method: string, tool: unknown, given: unknown, options?: unknown) {
    const named = definitionOf(tool);
    const name = named?.name ?? tool;
    if (typeof name !== "string") {
      throw new Invalid("that is not guarded; give a tool's name, or a function from `tool`");
    }
    const known = this.tenant.kernel.definitions.get(name);
    if (named && known && named !== known) {
      throw new Invalid(`this session's kernel has another function as the tool ${name}`);
    }
    let [input, handler]: [Json, Body["handler"] | undefined] = [null, known?.handler];
    let problem: Invalid | undefined;
    try {
      input = await this.within(() => validate(known?.input, given));
    } catch (thrown) {
      const error = thrown instanceof Invalid ? thrown : this.#unreadable(name, thrown);
      // The attempt belongs on the record. With no arguments it costs nothing, and asks nobody.
      problem = error;
      handler = () => {
        throw new ToolFailed(error.text, { code: "invalid_tool_arguments", unchanged: true });
      };
    }
    const call = { tool: known?.name ?? name.toWellFormed(), arguments: input };
    const body = known && handler && this.#body(known.name, handler, input ?? {}, options, true);
    return { shown: await this.#start(method, call, options, body), problem };
  }

  /** A model's arguments have made a validator throw. Its error is not for the model. */
  #unreadable(tool: string, cause: unknown): Invalid {
    const error = new Unavailable(`the \`input\` of ${tool} threw ${describe(cause)}`, { cause });
    error.port = "tool";
    report(this.tenant.kernel.ports, error);
    return new Invalid("the arguments cannot be read; check them against the schema", { cause });
  }

  #body(
    tool: string,
    handler: Body["handler"],
    input: Json,
    options: unknown,
    isForAModel: boolean,
  ): Body {
    return { tool, handler, input: input as JsonObject, options, session: this, isForAModel };
  }

  #start(method: string, input: Json, options?: unknown, body?: Body): Promise<unknown> {
    const start = () => this.#native.start(stepper, method, write(input));
    return drive(start, this.tenant.kernel.ports, options, body);
  }

  /** @internal */
  [inspect.custom](): string {
    const via = this.via === undefined ? "" : ` via ${this.via}`;
    return `[Session ${this.id} of ${this.actor}${via}, in ${this.tenant.id}]`;
  }
}
