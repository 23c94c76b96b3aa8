/** JavaScript's values as JSON, and back. `JSON.stringify` would drop or change what it cannot hold. */

import { describe, Invalid } from "./errors.js";
import { native } from "./native.js";

/** What JSON can hold. An integer that a number would round is a bigint. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;

/** The arguments of a call. */
export type JsonObject = { [key: string]: Json };

const { MAX_VALUES } = native;

/** A model's call holds its arguments one level down. */
const MAX_DEPTH = native.MAX_DEPTH - 1;

/** One long text that a list holds many times is small until it is written out. */
const MAX_CHARACTERS = 2 ** 28;

/** The kernel's parser takes an object with such a key for something else. */
const RESERVED_PREFIX = "$serde_json::private::";

/** Reads each property once, so that a getter or a proxy cannot give two answers. */
class Copier {
  readonly #isOutput: boolean;
  readonly #path: (string | number)[] = [];
  #values: number;
  #characters = MAX_CHARACTERS;
  #refusal: Invalid | undefined;

  constructor(isOutput: boolean) {
    this.#isOutput = isOutput;
    this.#values = isOutput ? 16 * MAX_VALUES : MAX_VALUES;
  }

  run(value: unknown): Json {
    try {
      return this.#copy(value);
    } catch (cause) {
      throw this.#refusal ?? this.#unfit(`threw ${describe(cause)}; pass plain data`, { cause });
    }
  }

  #copy(given: unknown): Json {
    if (--this.#values < 0) throw this.#unfit("is past the limit on values; pass fewer");
    const value = this.#isOutput ? plainer(given) : given;
    switch (typeof value) {
      case "string":
        return this.#text(value);
      case "boolean":
        return value;
      case "number":
      case "bigint":
        // Negative zero is written as zero, and so must be zero to the handler too.
        if (Number.isFinite(Number(value))) return value === 0 ? 0 : value;
        throw this.#unfit("is NaN, infinite or too large for JSON; give a finite number");
      case "object":
        if (value === null) return null;
        if (this.#path.length >= MAX_DEPTH) {
          throw this.#unfit(`holds itself, or nests over ${MAX_DEPTH} levels deep`);
        }
        return Array.isArray(value) ? this.#array(value) : this.#object(value);
      default:
        throw this.#notJson(typeof value);
    }
  }

  #text(text: string): string {
    this.#characters -= text.length;
    if (this.#characters < 0) throw this.#unfit("is past the limit on text; pass less");
    if (text.isWellFormed()) return text;
    // A result that was cut to a length can end in the middle of a character.
    if (this.#isOutput) return text.toWellFormed();
    throw this.#unfit("holds half of a surrogate pair; remove that character");
  }

  #array(items: unknown[]): Json[] {
    const copy: Json[] = [];
    for (let index = 0, length = items.length; index < length; index++) {
      this.#path.push(index);
      copy.push(this.#copy(items[index]));
      this.#path.pop();
    }
    return copy;
  }

  #object(object: object): JsonObject {
    if (this.#isOutput ? ArrayBuffer.isView(object) : !isPlain(object)) {
      throw this.#notJson(object.constructor?.name || "object");
    }
    const copy: JsonObject = {};
    for (const name of Object.keys(object)) {
      const key = this.#text(name);
      this.#path.push(key);
      if (key.startsWith(RESERVED_PREFIX)) throw this.#unfit("is a reserved key; rename it");
      const item = (object as Record<string, unknown>)[name];
      if (item !== undefined) put(copy, key, this.#copy(item));
      this.#path.pop();
    }
    return copy;
  }

  #notJson(type: string): Invalid {
    const remedy = "convert it to text, a number, an array or a plain object";
    return this.#unfit(`is of the type ${type}, which JSON cannot hold; ${remedy}`);
  }

  #unfit(problem: string, options?: ErrorOptions): Invalid {
    const place = this.#path.slice(0, 8).join(".").slice(0, 200) || "the value";
    this.#refusal = new Invalid(`${place} ${problem}`, options);
    return this.#refusal;
  }
}

/** It may come from another realm, as in some test runners. */
function isPlain(object: object): boolean {
  const prototype = Object.getPrototypeOf(object);
  return prototype === Object.prototype || !prototype || !Object.getPrototypeOf(prototype);
}

function plainer(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value ?? null;
  if (value instanceof Set) return [...value];
  if (value instanceof Map) return Object.fromEntries(value);
  return "toJSON" in value && typeof value.toJSON === "function" ? value.toJSON() : value;
}

function put(object: JsonObject, key: string, value: Json): void {
  if (key !== "__proto__") object[key] = value;
  else Object.defineProperty(object, key, { value, ...ORDINARY });
}

const ORDINARY = { writable: true, enumerable: true, configurable: true };

/** @internal A copy of what is to be decided on, so nothing is guessed. */
export function copyInput(value: unknown): Json {
  return new Copier(false).run(value);
}

/** @internal A copy of what is to be shown, so a date may become text. */
export function copyOutput(value: unknown): Json {
  return new Copier(true).run(value);
}

/** @internal The text of a copy. */
export function write(value: Json): string {
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value !== "object" || value === null) return String(value);
  if (Array.isArray(value)) return `[${value.map(write).join(",")}]`;
  let text = "";
  for (const key of Object.keys(value)) {
    text += `${text && ","}${JSON.stringify(key)}:${write(value[key] as Json)}`;
  }
  return `{${text}}`;
}

/** @internal Reads a list from the native module, which sends wide integers as text. */
export function readList<T extends unknown[]>(text: string): T {
  const parsed = JSON.parse(text);
  if (Array.isArray(parsed)) return parsed as T;
  for (const [key, ...outwards] of parsed.wide as [string, ...string[]][]) {
    const holder = outwards.reduceRight((outer, step) => outer[step], parsed.list);
    holder[key] = BigInt(holder[key]);
  }
  return parsed.list;
}
