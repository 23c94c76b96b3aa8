/** Options as the kernel reads them, which is with the keys of `sharedos.toml`. */

import { Invalid } from "./errors.js";
import { copyInput, type JsonObject } from "./json.js";

/** Fails unless `given` is an object of options. */
export function expectObject<T>(given: T, what: string): T {
  if (typeof given === "object" && given !== null && !Array.isArray(given)) return given;
  throw new Invalid(`${what} must be an object`);
}

/** One table. A key that is unknown is kept, so that the kernel refuses it. */
export function table(given: object, what = "the options"): JsonObject {
  const entries = Object.entries(expectObject(given, what)).map(([key, value]) => [
    key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`),
    value instanceof Date ? instant(value, key) : value,
  ]);
  return copyInput(Object.fromEntries(entries)) as JsonObject;
}

/** One table or several. */
export function tables(given: object | undefined, what: string): JsonObject[] {
  const copy = copyInput(given ?? []);
  return (Array.isArray(copy) ? copy : [copy]).map((one) => table(one as object, what));
}

function instant(date: Date, key: string): string {
  if (Number.isNaN(date.getTime())) throw new Invalid(`${key} is an invalid date; give a real one`);
  return date.toISOString();
}
