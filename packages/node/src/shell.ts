/** The sandbox as a guarded function, to hand to a framework like any other. */

import { currentSession } from "./context.js";
import { define } from "./definition.js";
import type { ShellOutput } from "./records.js";
import type { CallOptions, Tool } from "./tool.js";

/** A command for the sandbox. */
export interface ShellInput {
  /** What to give to `sh -c`. */
  command: string;
  /** The folder to start in, relative to the root of the files. */
  cwd?: string | undefined;
  /** Text for its standard input. */
  stdin?: string | undefined;
  /** After how many seconds to end it; 120 by default. */
  timeout?: number | undefined;
}

const name = "shell.run";
const description =
  "Run a shell command in a sandbox. It can read, change and connect to only what you were granted.";
const schema = {
  type: "object",
  properties: {
    command: { type: "string", description: "What to give to `sh -c`." },
    cwd: { type: "string", description: "The folder to start in, relative to the files' root." },
    stdin: { type: "string", description: "Text for its standard input." },
    timeout: { type: "integer", description: "After how many seconds to end it; 120 by default." },
  },
  required: ["command"],
  additionalProperties: false,
};

/** Runs a command in the current session's sandbox, as `Session.shell` does. */
export const shell = define(
  async (input: ShellInput, options?: CallOptions) => currentSession().confine(input, options),
  { name, description, schema },
) as Tool<ShellInput, ShellOutput>;
