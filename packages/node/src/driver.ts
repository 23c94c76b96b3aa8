/** Takes an operation of the kernel's step by step, and runs the program's code between the steps. */

import { types } from "node:util";
import { current } from "./context.js";
import {
  describe,
  Invalid,
  readError,
  type ShownError,
  ToolFailed,
  Unavailable,
} from "./errors.js";
import { copyInput, copyOutput, type Json, type JsonObject, readList, write } from "./json.js";
import { checked } from "./native.js";
import {
  type Attempt,
  type Context,
  isThenable,
  type Policy,
  type Ports,
  report,
  writtenGrants,
} from "./ports.js";
import { readAll } from "./records.js";
import type { Session } from "./session.js";
import { stepper, woken } from "./waking.js";

type Run = ["run", ticket: number, callId: string, rewritten: JsonObject, isUnderView: boolean];
type Ask = ["ask", ticket: number, port: "grants" | "policy" | "audit", input: unknown];
type Last = ["return", unknown] | ["own"] | ["raise", ShownError];
type Step = ["pending"] | Run | Ask | ["report", port: string, message: string] | Last;

/** A tool's handler, with the arguments that the kernel is deciding on. */
export interface Body {
  tool: string;
  handler: (input: JsonObject, options: unknown) => unknown;
  input: JsonObject;
  options: unknown;
  session: Session;
  isForAModel: boolean;
}

const UNUSABLE = "The tool has run, but its result cannot be shown. Do not call it again for that.";

/** `unchanged` speaks for the handler that threw it first, and not for a tool that called that one. */
const claimed = new WeakSet<Error>();

export const underWay = new Set<Driver>();

/** Begins an operation with `start`, and gives what it ends with. */
export function drive(
  start: () => number,
  ports: Ports,
  options?: unknown,
  body?: Body,
): Promise<unknown> {
  const signal = signalOf(options);
  return new Driver(checked(start), ports, signal, body).run();
}

function signalOf(options: unknown): AbortSignal | undefined {
  const given = options as { signal?: unknown; abortSignal?: unknown } | undefined;
  const signal = given?.signal ?? given?.abortSignal;
  return signal !== undefined && signal instanceof AbortSignal ? signal : undefined;
}

/** One operation on its way. */
class Driver {
  readonly #operation: number;
  readonly #ports: Ports;
  readonly #signal: AbortSignal | undefined;
  readonly #body: Body | undefined;
  readonly #ceiling: ((question: string) => string) | undefined;
  /** The tickets of the handler and of the ports whose promises have not settled. */
  #unanswered: number[] = [];
  #hasStarted = false;
  #isCancelled = false;
  #isExiting = false;
  #isInCeiling = false;
  /** What the handler returned or threw. */
  #own: unknown;
  #hasThrown = false;
  /** What the policy source gave, and what a port last threw. */
  #policy: unknown;
  #cause: unknown;

  constructor(operation: number, ports: Ports, signal?: AbortSignal, body?: Body) {
    this.#operation = operation;
    this.#ports = ports;
    this.#signal = signal;
    this.#body = body;
    this.#ceiling = ports.ceiling && ((question) => this.#askCeiling(question));
  }

  async run(): Promise<unknown> {
    underWay.add(this);
    const signal = this.#signal;
    const onAbort = signal && (() => this.#abort());
    try {
      if (onAbort) signal.addEventListener("abort", onAbort);
      if (signal?.aborted) this.#abort();
      // The kernel then steps on a stack of its own, however deep the caller's is.
      await undefined;
      for (;;) {
        const step = this.#advance();
        if (step[0] === "pending") {
          await woken(this.#operation);
        } else if (step[0] === "run") {
          try {
            const started = this.#startHandler(step);
            const result = isThenable(started) ? await started : started;
            if (types.isGeneratorObject(result)) {
              throw new Invalid("a generator would run after its call had ended; return an array");
            }
            this.#returned(step, result);
          } catch (error) {
            this.#threw(step, error);
          }
        } else {
          return this.#conclude(step);
        }
      }
    } finally {
      if (onAbort) signal.removeEventListener("abort", onAbort);
      this.#release();
    }
  }

  /** Steps until there is something to wait for, or the end. */
  #advance(): ["pending"] | Run | Last {
    for (;;) {
      const step = readList<Step>(stepper.step(this.#operation, this.#ceiling));
      if (step[0] === "ask") this.#askPort(step);
      else if (step[0] === "report") this.#report(step[1], step[2], this.#cause);
      else if (step[0] === "run" && this.#isCancelled) stepper.interrupt(this.#operation, step[1]);
      else return step;
    }
  }

  #conclude(last: Last): unknown {
    if (this.#isCancelled) throw this.#signal?.reason;
    if (last[0] === "return") return last[1];
    if (last[0] === "raise") {
      throw readError(last[1], last[1].kind === "Unavailable" ? this.#cause : undefined);
    }
    if (this.#hasThrown) throw this.#own;
    return this.#own;
  }

  #release(): void {
    underWay.delete(this);
    stepper.release(this.#operation);
  }

  /** A handler that has started has the signal itself, and the record is to tell how it ends. */
  #abort(): void {
    if (this.#hasStarted) return;
    this.#isCancelled = true;
    stepper.cancel(this.#operation);
  }

  #startHandler([, ticket, id, rewritten]: Run): unknown {
    this.#hasStarted = true;
    this.#unanswered.push(ticket);
    if (this.#body === undefined) throw new Invalid("this operation has no handler to run");
    const { tool, handler, input, options, session } = this.#body;
    const call = { id, tool, actor: session.actor, tenant: session.tenant.id, session };
    return current.run({ session, call }, () => {
      const result = handler(Object.assign(input, rewritten), options);
      // A query builder does its work in `then`, which must run in this session too.
      return isThenable(result) ? Promise.resolve(result) : result;
    });
  }

  /** Whether the caller gets what the kernel releases, and not the handler's own ending. */
  #leavesAsJson(step: Run): boolean {
    return step[4] || this.#body?.isForAModel === true;
  }

  #returned(step: Run, result: unknown): void {
    this.#own = result;
    try {
      const shown = this.#leavesAsJson(step) ? write(copyOutput(result)) : undefined;
      stepper.answer(this.#operation, step[1], shown);
    } catch (error) {
      const problem = `the tool has run, and its result cannot be used: ${describe(error)}`;
      this.#fail(step[1], { message: UNUSABLE, code: "invalid_tool_result" });
      this.#report("tool", problem, error);
    }
  }

  #threw(step: Run, error: unknown): void {
    this.#own = error;
    this.#hasThrown = true;
    try {
      if (this.#signal?.aborted && isAbort(error, this.#signal)) {
        this.#isCancelled = this.#leavesAsJson(step);
        stepper.interrupt(this.#operation, step[1]);
        return;
      }
      if (error instanceof ToolFailed || error instanceof Invalid) {
        const unchanged = error instanceof ToolFailed && error.unchanged && !claimed.has(error);
        claimed.add(error);
        this.#fail(step[1], { message: describe(error.text), code: error.code, unchanged });
        return;
      }
    } catch {
      // Its code is not one that the kernel takes, so it counts as any other error.
    }
    this.#fail(step[1], {});
    if (this.#leavesAsJson(step)) this.#report("tool", `the tool threw ${describe(error)}`, error);
  }

  #fail(ticket: number, failure: object): void {
    stepper.fail(this.#operation, ticket, JSON.stringify(failure));
  }

  #askPort([, ticket, port, input]: Ask): void {
    const fail = (error: unknown) => {
      if (!underWay.has(this)) return;
      this.#cause = error;
      this.#fail(ticket, { message: describe(error) });
    };
    const answer = (given: unknown) => {
      if (underWay.has(this)) stepper.answer(this.#operation, ticket, this.#written(port, given));
    };
    try {
      const call = this.#ports[port] as (input: unknown) => unknown;
      const given = call(port === "audit" ? readAll(input) : input);
      if (!isThenable(given)) {
        answer(given);
        return;
      }
      // Not awaited, so that the kernel can give up on it at the deadline.
      Promise.resolve(given).then(answer).catch(fail);
      if (this.#isExiting) stepper.interrupt(this.#operation, ticket);
      else this.#unanswered.push(ticket);
    } catch (error) {
      fail(error);
    }
  }

  #written(port: Ask[2], given: unknown): string | undefined {
    if (port === "audit") return undefined;
    if (port === "grants") return write(writtenGrants(given));
    const policy = given as Policy | undefined;
    this.#policy = policy?.value;
    return write(copyInput(policy?.version ?? null));
  }

  #askCeiling(question: string): string {
    let answer: Json;
    this.#isInCeiling = true;
    try {
      const [attempt, context] = readList<[Attempt, Context]>(question);
      const { ceiling } = this.#ports;
      const verdict: unknown = ceiling?.(attempt, context, this.#policy);
      if (isThenable(verdict)) {
        verdict.then(undefined, () => {});
        throw new Invalid("the ceiling must not be async; load what it needs in `policy`");
      }
      answer = { verdict: copyInput(verdict ?? null) };
    } catch (error) {
      this.#cause = error;
      answer = { problem: describe(error) };
    }
    this.#isInCeiling = false;
    return write(answer);
  }

  #report(port: string, message: string, cause: unknown): void {
    const error = new Unavailable(message, cause === undefined ? {} : { cause });
    error.port = port;
    report(this.#ports, error);
  }

  /** Gives up on the program's code, since no promise will settle any more. */
  interruptAtExit(): void {
    this.#isCancelled = this.#isExiting = true;
    stepper.cancel(this.#operation);
    // The kernel ignores this for a ticket that has had its answer.
    for (const ticket of this.#unanswered) stepper.interrupt(this.#operation, ticket);
  }

  /** Steps on for a moment without the event loop, and leaves `underWay` if that ends it. */
  stepAtExit(): void {
    // If its own ceiling is what exits, the step that called that will never end.
    if (!this.#isInCeiling && this.#advance()[0] === "pending") stepper.wait(this.#operation, 1);
    else this.#release();
  }
}

function isAbort(error: unknown, signal: AbortSignal): boolean {
  const { name, cause } = Object(error) as Error;
  return error === signal.reason || cause === signal.reason || name === "AbortError";
}
