/** The ports that a program can write itself. */

import { describe, Invalid, type Unavailable } from "./errors.js";
import { copyInput, type Json, type JsonObject } from "./json.js";
import { table } from "./options.js";
import type { Event } from "./records.js";
import type { Bounds, Words } from "./terms.js";

/** Who acts, for whom and why. */
export interface Context {
  readonly tenant: string;
  readonly actor: string;
  /** Whose grants the actor uses: the owner's, or its delegator's. */
  readonly authority: string;
  readonly owner: string;
  readonly purpose: string;
  readonly session: string;
  readonly traceId: string;
}

/** Something that a grant allows, and that a ceiling may still refuse. */
export interface Attempt {
  readonly action: string;
  readonly resource: string;
  readonly extent: "exact" | "subtree" | "eachEntry";
  readonly tool: string | null;
  readonly arguments: JsonObject | null;
  readonly amount: string | null;
  /** Whether the question is only if the tool is listed. Refuse then only what you always would. */
  readonly isDiscovery: boolean;
  /** The actor and all who delegated to it. A rule about an actor should hold for each. */
  readonly parties: readonly string[];
  readonly labels: readonly string[];
  readonly grantId: string;
}

/** A ceiling's refusal in the name of a `rule`. With `ask`, a person may approve the call. */
export interface Refuse {
  /** If several rules ask, name them all. The call runs once each has been waived. */
  rule: Words;
  ask?: boolean | undefined;
}

/** Any `value` for the ceiling, and the `version` that the record names it by. */
export interface Policy<Value = unknown> {
  value: Value;
  version: string;
}

/** A grant from your own source to the context's actor. The keys are as for `Tenant.grant`. */
export interface GrantTerms extends Omit<Bounds, "for"> {
  actions: Words;
  resources: Words;
  id?: string | undefined;
}

/** A whole grant, in the protocol's form. */
export interface ProtocolGrant {
  capabilities: readonly unknown[];
  [key: string]: unknown;
}

type Awaitable<T> = T | PromiseLike<T>;

/** Each runs in the async context of the call that needs it. If one throws, the call is refused. */
export interface Ports<Value = unknown> {
  /** Gives an actor's grants from your own source. The stored ones count as well. */
  grants?: ((context: Context) => Awaitable<readonly (GrantTerms | ProtocolGrant)[]>) | undefined;
  /** Loads a policy for the ceiling, before each operation. */
  policy?: ((context: Context) => Awaitable<Policy<Value>>) | undefined;
  /** Can refuse what a grant allows. It must not be async, and any other answer refuses. */
  ceiling?: ((attempt: Attempt, context: Context, policy: Value) => boolean | Refuse) | undefined;
  /** Gets each batch of events before the store does. */
  audit?: ((events: Event[]) => unknown) | undefined;
  /** Is told of each failure that a caller is not shown. By default they are process warnings. */
  onError?: ((error: Unavailable) => unknown) | undefined;
}

/** @internal */
export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === "function";
}

/** @internal */
export function writtenGrants(given: unknown): Json {
  if (!Array.isArray(given)) throw new Invalid("`grants` must return an array");
  const written = [];
  for (const grant of given) {
    written.push(grant?.capabilities === undefined ? table(grant, "a grant") : copyInput(grant));
  }
  return written;
}

/** @internal Tells the hook, or else warns. */
export function report({ onError }: Ports, error: Unavailable): void {
  if (onError === undefined) {
    warn(error.message);
    return;
  }
  const tell = async () => onError(error);
  tell().catch((thrown) => warn(`onError threw ${describe(thrown)} when told: ${error.message}`));
}

function warn(message: string): void {
  process.emitWarning(message, "SharedOSWarning");
}
