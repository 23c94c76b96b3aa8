/** Guarding a function. */

import { types } from "node:util";
import { currentSession } from "./context.js";
import { define } from "./definition.js";
import type { Body } from "./driver.js";
import { Invalid } from "./errors.js";
import { copyInput, type JsonObject, write } from "./json.js";
import { checked, native } from "./native.js";
import { expectObject, table, tables } from "./options.js";
import { jsonSchemaOf, type StandardSchema, validate } from "./schema.js";
import type { JsonSchema, Need } from "./terms.js";

/** How a call is cancelled. It may have either key. */
export interface CallOptions {
  signal?: AbortSignal | undefined;
  abortSignal?: AbortSignal | undefined;
}

/** How a function is known as a tool. With no `input` and no `schema`, it takes no arguments. */
export interface ToolOptions<Input, Validated = Input> {
  /** What rules and the record call it, such as `shop.refund`. */
  name: string;
  /** What a model is told of it. */
  description?: string | undefined;
  /** Validates the arguments before they are decided. Its result must still fit the schema. */
  input?: StandardSchema<Input, Validated> | undefined;
  /** The JSON Schema of its arguments. The default comes from `input`. */
  schema?: JsonSchema | undefined;
  /** What a call needs grants for. Without any, `a.b` needs `call` on `a:/tools/b`. */
  needs?: Need | readonly Need[] | undefined;
  /** Whether it changes nothing. */
  readOnly?: boolean | undefined;
}

/** A guarded function. Under a view, its result has only the fields that the grant names. */
export interface Tool<Input, Output, Options = CallOptions | undefined> {
  (
    ...given: undefined extends Options
      ? Record<never, never> extends Input
        ? [input?: Input, options?: Options]
        : [input: Input, options?: Options]
      : [input: Input, options: Options]
  ): Promise<Output>;
  readonly name: string;
  readonly description: string;
  /** The JSON Schema of its arguments. */
  readonly schema: JsonSchema;
}

/** A guarded function, whatever it takes and gives. */
export type AnyTool = ((input: never, options: never) => Promise<unknown>) & {
  readonly schema: JsonSchema;
};

const NO_ARGUMENTS = { type: "object", properties: {}, additionalProperties: false };

/**
 * Guards a function. Each call is validated, decided for the current session and recorded before
 * `handler` runs.
 *
 * The handler gets a copy of the very arguments that were decided. Its second parameter is passed
 * through, and the kernel does not see it; a `signal` or an `abortSignal` in it cancels the call.
 *
 * @throws {Invalid} If a need names no argument, or the input has no JSON Schema.
 */
export function tool<
  Validated = JsonObject,
  Output = unknown,
  Options = CallOptions | undefined,
  Input = Validated,
>(
  options: ToolOptions<Input, Validated>,
  handler: (input: Validated, options: Options) => Output,
): Tool<Input, Awaited<Output>, Options> {
  const { input, schema: given, needs, ...rest } = expectObject(options, "a tool's definition");
  const { name, description = "" } = rest;
  if (typeof name !== "string") throw new Invalid('give the tool a `name`, such as "shop.refund"');
  const mistake = (problem: string) => new Invalid(`the tool ${name}: ${problem}`);
  if (typeof handler !== "function") throw mistake("give its handler as the second argument");
  if (types.isGeneratorFunction(handler)) {
    throw mistake("a generator would run after its call had ended; return an array");
  }
  if (input !== undefined && typeof input?.["~standard"]?.validate !== "function") {
    throw mistake("its `input` is no Standard Schema; give a plain JSON Schema as `schema`");
  }

  const schema = copyInput(given ?? (input ? jsonSchemaOf(name, input) : NO_ARGUMENTS));
  const written = write({ ...table(rest), needs: tables(needs, "a need"), schema });
  const definition = {
    name,
    description,
    schema: schema as JsonSchema,
    input,
    native: checked(() => new native.Tool(written)),
    handler: handler as Body["handler"],
  };

  // It is not async, which would cost each call three more promises.
  const guarded = (given: unknown, options: unknown): Promise<unknown> => {
    try {
      const session = currentSession();
      const valid = validate(input, given);
      return valid instanceof Promise
        ? valid.then((settled) => session.invoke(definition, settled, options))
        : session.invoke(definition, valid, options);
    } catch (error) {
      return Promise.reject(error);
    }
  };
  return define(guarded, definition) as unknown as Tool<Input, Awaited<Output>, Options>;
}
