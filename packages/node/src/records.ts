/** What the kernel tells a program. An amount is decimal text, which keeps every digit. */

import { type Permission, readPermissions, type SharedOSError } from "./errors.js";
import type { Json, JsonObject } from "./json.js";
import type { JsonSchema } from "./terms.js";

/** A grant, and what has become of it. */
export interface Grant {
  readonly id: string;
  readonly holder: string;
  readonly status: "live" | "spent" | "expired" | "revoked" | "damaged";
  readonly allows: readonly Permission[];
  /** The only fields of a result that its holder gets. */
  readonly view: readonly string[] | null;
  readonly usesLeft: number | null;
  readonly amountLeft: string | null;
  /** The window within which its uses and amount are counted. */
  readonly per: string | null;
  readonly until: Date | null;
  /** The grant that it was delegated from. */
  readonly parentId: string | null;
}

/** Something that waits for a person's answer. `arguments` and `reason` are a model's text. */
export interface Request {
  readonly id: string;
  readonly actor: string;
  readonly session: string;
  readonly tool: string | null;
  readonly arguments: JsonObject | null;
  readonly amount: string | null;
  /** The rules that asked. */
  readonly rules: readonly string[];
  readonly needs: readonly Permission[];
  readonly reason: string;
  readonly at: Date;
  /** A hash of the tool and the arguments, by which an approval knows the call again. */
  readonly digest: string | null;
}

/** How a request stands. */
export interface Answer {
  readonly id: string;
  readonly status: "pending" | "approved" | "rejected" | "expired";
  /** What the person said in rejecting it. */
  readonly reason: string | null;
}

/** One entry of the record. It holds no argument or result. */
export interface Event {
  /** Such as `authorization.checked` for a decision, and `tool.invoked` for a call's ending. */
  readonly type: string;
  readonly outcome: "allowed" | "denied" | "succeeded" | "failed" | "interrupted" | "escalated";
  readonly at: Date;
  readonly actor: string;
  readonly session: string;
  readonly tool: string | null;
  readonly action: string | null;
  readonly resource: string | null;
  readonly code: string | null;
  readonly rule: string | null;
  readonly grantId: string | null;
  readonly callId: string | null;
  /** The whole event, as the store keeps it. */
  readonly record: JsonObject;
}

/** A tool that a session may use. */
export interface ToolInfo {
  readonly name: string;
  /** Its name as model providers accept it, such as `shop_refund`. */
  readonly modelName: string;
  readonly description: string;
  readonly readOnly: boolean;
  /** The JSON Schema of its arguments. */
  readonly schema: JsonSchema;
}

/** How a call ended, for a model. */
export type Result = {
  /** What to send to the model, whether or not the call succeeded. */
  readonly text: string;
  /** The tool's result as JSON. */
  readonly output: Json;
} & (
  | { readonly ok: true; readonly error: null }
  | { readonly ok: false; readonly error: SharedOSError }
);

/** What would be decided, and why. It names grants, so keep it from models. */
export interface Explanation {
  readonly allowed: boolean;
  readonly code: string;
  readonly rule: string | null;
  /** Whether an approval would lift the refusal. */
  readonly asks: boolean;
  readonly needs: readonly Permission[];
  /** The grant that allows the call, or that a rule overrode. */
  readonly grantId: string | null;
  /** The grants that came closest, each with the reason why it does not count. */
  readonly nearMisses: readonly Readonly<Record<string, string>>[];
  readonly views: readonly (readonly string[])[];
  /** What is wrong with a call that could not be decided at all. */
  readonly problem: string | null;
}

/** How a confined command ended. */
export interface ShellOutput {
  readonly exitCode: number;
  readonly stdout: string;
  readonly stderr: string;
  /** Whether the middle of a long output was left out. */
  readonly truncated: boolean;
  /** What the sandbox turned down. */
  readonly refused: readonly Permission[];
  /** Each request that was put to a person for some of that. */
  readonly requests?: readonly { readonly id: string; readonly status: string }[];
  /** Why it was ended early, such as `timeout`. */
  readonly cutOff?: string;
  /** Notes for the model, such as `changed` and `advice`. */
  readonly [note: string]: unknown;
}

/** @internal A record from the kernel's JSON. A key has the same type in each record. */
export function read<T>(shown: unknown): T {
  const record = shown as Record<string, unknown>;
  for (const key of ["at", "until"]) {
    if (typeof record[key] === "string") record[key] = new Date(record[key]);
  }
  for (const key of ["allows", "needs", "refused"]) {
    if (Array.isArray(record[key])) record[key] = readPermissions(record[key]);
  }
  return record as T;
}

/** @internal */
export function readAll<T>(shown: unknown): T[] {
  return (shown as unknown[]).map(read<T>);
}
