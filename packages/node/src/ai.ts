/**
 * The adapter for version 7 of Vercel's AI SDK. It lists only the tools that the session may use, words
 * a denial for the model, and pauses the run when a rule asks a person.
 *
 * @module
 */

import {
  jsonSchema,
  type ModelMessage,
  type Tool as SdkTool,
  type ToolApprovalResponse,
  type ToolApprovalStatus,
} from "ai";
import { currentSession } from "./context.js";
import { definitionOf } from "./definition.js";
import { ApprovalRequired, Invalid, SharedOSError } from "./errors.js";
import { expectObject } from "./options.js";
import type { Session } from "./session.js";
import type { AnyTool } from "./tool.js";

type Tools = Record<string, AnyTool | SdkTool>;

/** The tools of one agent. */
export interface GuardOptions<Given extends Tools> {
  /** By the name that the model sees: a guarded function, or an SDK tool whose `execute` is one. */
  tools: Given;
  /** The names of those that run with no decision and no record. Any other must be guarded. */
  unguarded?: readonly (keyof Given & string)[] | undefined;
  /** Whom they act for. The default is the session that is current when the agent runs. */
  session?: Session | undefined;
}

/** The settings to spread into `generateText`, `streamText` or a `ToolLoopAgent`. */
export interface Guarded<Given extends Tools> {
  tools: {
    [Name in keyof Given]: Given[Name] extends (input: infer In, options: never) => infer Out
      ? SdkTool<NonNullable<In>, Awaited<Out>>
      : Given[Name];
  };
  /** Lists what the session may use, anew at each step. */
  prepareStep: () => Promise<{ activeTools: (keyof Given & string)[] }>;
  /** Files a request and pauses, if a rule asks about the call. */
  toolApproval: (options: {
    toolCall: { toolName: string; input: unknown };
  }) => Promise<ToolApprovalStatus>;
  /** Repairs nothing. It puts a call of a hidden tool on the record, which the SDK then turns down. */
  repairToolCall: (options: { toolCall: { toolName: string } }) => Promise<null>;
}

/**
 * Puts an agent's tools under the kernel, as in `generateText({ model, prompt, ...guard({ tools }) })`.
 *
 * @throws {Invalid} If a tool is neither guarded nor named in `unguarded`.
 */
export function guard<Given extends Tools>(options: GuardOptions<Given>): Guarded<Given> {
  const { tools: given, unguarded = [], session: fixed } = expectObject(options, "the options");
  const session = () => fixed ?? currentSession();
  const isUnguarded = new Set<string>(unguarded);
  const guarded = new Map<string, AnyTool>();
  const tools: Record<string, unknown> = {};

  for (const [name, one] of Object.entries(expectObject(given, "`tools`"))) {
    if (typeof one !== "function" && one?.needsApproval) {
      // The SDK ignores it beside `toolApproval`, so the tool would run unasked.
      throw new Invalid(`the tool ${name} has \`needsApproval\`; use a rule with \`ask\` instead`);
    }
    const run = typeof one === "function" ? one : one?.execute;
    if (definitionOf(run) !== undefined) {
      guarded.set(name, run as AnyTool);
      tools[name] = forTheSdk(run as AnyTool, typeof one === "function" ? {} : one, session);
    } else if (isUnguarded.has(name)) {
      tools[name] = one;
    } else {
      throw new Invalid(
        `the tool ${name} is not guarded; make its \`execute\` with sharedos's \`tool\`, ` +
          "or name it in `unguarded`",
      );
    }
  }

  return {
    tools: tools as Guarded<Given>["tools"],

    async prepareStep() {
      const listed = new Set((await session().tools()).map(({ name }) => name));
      const isActive = (name: string) => {
        const run = guarded.get(name);
        return run === undefined || listed.has(run.name);
      };
      return { activeTools: Object.keys(tools).filter(isActive) };
    },

    async toolApproval({ toolCall: { toolName, input } }) {
      const run = guarded.get(toolName);
      if (run !== undefined) return pauseIfAsked(session(), run, input);
      if (isUnguarded.has(toolName)) return undefined;
      return { type: "denied", reason: `The tool ${toolName} is not guarded.` };
    },

    async repairToolCall({ toolCall: { toolName } }) {
      const run = guarded.get(toolName);
      if (run !== undefined) await session().recordIfHidden(run.name);
      return null;
    },
  };
}

function forTheSdk(run: AnyTool, own: Partial<SdkTool>, session: () => Session) {
  const definition = definitionOf(run);
  // The function validates, and a transform must not be applied twice.
  const hasOwnSchema = own.inputSchema !== undefined && own.inputSchema !== definition?.input;
  return {
    ...own,
    description: own.description ?? definition?.description,
    inputSchema: hasOwnSchema ? own.inputSchema : jsonSchema(structuredClone(run.schema)),
    async execute(input: never, options: never) {
      try {
        return await session().within(() => run(input, options));
      } catch (error) {
        throw error instanceof SharedOSError ? new Refusal(error) : error;
      }
    },
  };
}

/** The SDK shows a model the error itself, whose `message` may name a path or a server. */
class Refusal extends Error {
  constructor(cause: SharedOSError) {
    super(cause.text, { cause });
  }

  override toString(): string {
    return this.message;
  }
}

/** Any other call goes on to its function, so that it is decided and recorded once. */
async function pauseIfAsked(
  session: Session,
  run: AnyTool,
  input: unknown,
): Promise<ToolApprovalStatus> {
  if (!(await session.explain(run, input)).asks) return undefined;
  const { error } = await session.prepare(run, input);
  if (!(error instanceof ApprovalRequired)) return undefined;
  return { type: "user-approval", reason: error.text };
}

/**
 * The messages of a paused run, with the SDK's yes to each call that waits. That yes allows nothing:
 * each call is made again, and the kernel decides by what the person really answered.
 */
export function resume(messages: readonly ModelMessage[]): ModelMessage[] {
  const parts = messages.flatMap(({ content }) =>
    typeof content === "string" ? [] : [...content],
  );
  const waiting = new Map<string, ToolApprovalResponse>();
  for (const part of parts) {
    if (part.type === "tool-approval-request") {
      const { approvalId } = part;
      waiting.set(approvalId, { type: "tool-approval-response", approvalId, approved: true });
    } else if (part.type === "tool-approval-response") {
      waiting.delete(part.approvalId);
    }
  }
  if (waiting.size === 0) return [...messages];
  return [...messages, { role: "tool", content: [...waiting.values()] }];
}
