/** What is known of each guarded function. */

import { inspect } from "node:util";
import type { Body } from "./driver.js";
import type { NativeTool } from "./native.js";
import type { StandardSchema } from "./schema.js";
import type { JsonSchema } from "./terms.js";

export interface Definition {
  name: string;
  description: string;
  schema: JsonSchema;
  input?: StandardSchema | undefined;
  /** Both are absent for a tool that the kernel carries out itself. */
  native?: NativeTool;
  handler?: Body["handler"];
}

const definitions = new WeakMap<object, Definition>();

/** Makes `guarded` known as a tool. */
export function define<T extends object>(guarded: T, definition: Definition): T {
  definitions.set(guarded, definition);
  return Object.defineProperties(guarded, {
    name: { value: definition.name },
    description: { value: definition.description },
    schema: { value: definition.schema },
    [inspect.custom]: { value: () => `[Tool ${definition.name}]` },
  });
}

/** The definition of a function that `tool` has guarded. */
export function definitionOf(guarded: unknown): Definition | undefined {
  return definitions.get(guarded as object);
}
