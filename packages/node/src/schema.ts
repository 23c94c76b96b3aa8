/** Checking arguments with a Standard Schema, such as zod's. */

import { describe, Invalid } from "./errors.js";
import { copyInput, type Json } from "./json.js";
import { isThenable } from "./ports.js";
import type { JsonSchema } from "./terms.js";

interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

type Validated<Output> =
  { readonly value: Output; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

/** The part of the Standard Schema interface that a tool's `input` must have. */
export interface StandardSchema<Input = unknown, Output = Input> {
  readonly "~standard": {
    readonly validate: (value: unknown) => Validated<Output> | Promise<Validated<Output>>;
    readonly types?: { readonly input: Input; readonly output: Output } | undefined;
    /** A tool needs a `schema` if this is missing. */
    readonly jsonSchema?: { readonly input: (options: { target: "draft-2020-12" }) => JsonSchema };
  };
}

/** @internal */
export function jsonSchemaOf(tool: string, input: StandardSchema): JsonSchema {
  let problem = "";
  try {
    const schema = input["~standard"].jsonSchema?.input({ target: "draft-2020-12" });
    if (schema !== undefined) return schema;
  } catch (error) {
    problem = ` (${describe(error)})`;
  }
  throw new Invalid(
    `the tool ${tool}: its \`input\` gives no JSON Schema${problem}; give one as \`schema\``,
  );
}

/**
 * @internal The arguments to decide on, which nobody else holds. The validator gets a copy too, so
 * that it never meets a cycle, and cannot see a change that is made while it waits.
 */
export function validate(input: StandardSchema | undefined, given: unknown): Json | Promise<Json> {
  const copy = copyInput(given === undefined ? {} : given);
  if (input === undefined) return copy;
  const result = input["~standard"].validate(copy);
  return isThenable(result) ? Promise.resolve(result).then(accept) : accept(result);
}

function accept(result: Validated<unknown>): Json {
  if (!result.issues) return copyInput(result.value);
  const problems = result.issues.slice(0, 8).map(({ path = [], message }) => {
    const place = path.map((step) => String(typeof step === "object" ? step.key : step)).join(".");
    return place ? `${place}: ${message}` : message;
  });
  const error = new Invalid(problems.join("; "));
  error.code = "invalid_tool_arguments";
  throw error;
}
