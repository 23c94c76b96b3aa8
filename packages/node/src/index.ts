/**
 * A deny-by-default permission kernel for AI agents.
 *
 * Guard a function with `tool`, give it to a `Kernel`, and call it within a tenant's `Session`. It then
 * runs only under a grant, and only once the decision is on the record.
 *
 * @module
 */

export { type Call, currentCall, currentSession } from "./context.js";
export {
  ApprovalRequired,
  Denied,
  Invalid,
  NoSession,
  type Permission,
  SharedOSError,
  ToolFailed,
  Unavailable,
} from "./errors.js";
export type { Json, JsonObject } from "./json.js";
export { Kernel, type KernelOptions, type Sandbox, type TenantOptions } from "./kernel.js";
export type {
  Attempt,
  Context,
  GrantTerms,
  Policy,
  Ports,
  ProtocolGrant,
  Refuse,
} from "./ports.js";
export type {
  Answer,
  Event,
  Explanation,
  Grant,
  Request,
  Result,
  ShellOutput,
  ToolInfo,
} from "./records.js";
export type { StandardSchema } from "./schema.js";
export { Session, type SessionOptions } from "./session.js";
export { type ShellInput, shell } from "./shell.js";
export { type Approval, type EventFilter, type Rejection, Tenant } from "./tenant.js";
export {
  type Amount,
  atMost,
  type Bounds,
  type Duration,
  type JsonSchema,
  type Label,
  type Need,
  type Rule,
  type Words,
} from "./terms.js";
export { type AnyTool, type CallOptions, type Tool, type ToolOptions, tool } from "./tool.js";
