/** The session and the call that the running code belongs to. */

import { AsyncLocalStorage } from "node:async_hooks";
import { NoSession } from "./errors.js";
import type { Session } from "./session.js";

/** A call that the kernel has allowed. */
export interface Call {
  /** The id on its events, which also serves as a key for idempotency. */
  readonly id: string;
  readonly tool: string;
  /** Who calls. */
  readonly actor: string;
  /** The id of the tenant that it is for. */
  readonly tenant: string;
  readonly session: Session;
}

/** @internal */
export const current = new AsyncLocalStorage<{ session: Session; call: Call | undefined }>();

/** Within a tool's handler, the call that it is running for. */
export function currentCall(): Call {
  const call = current.getStore()?.call;
  if (call !== undefined) return call;
  throw new NoSession("no tool is running here; call `currentCall()` inside a tool's handler");
}

/** The session of the innermost `within`. */
export function currentSession(): Session {
  const session = current.getStore()?.session;
  if (session !== undefined) return session;
  throw new NoSession("there is no session here; call tools inside `session.within(() => …)`");
}
