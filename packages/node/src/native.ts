/** The native module. Values cross as JSON text, and an operation is known by its number. */

import { describe, readError, type ShownError, Unavailable } from "./errors.js";
import { packaged } from "./platform.js";

export interface NativeTool {
  modelName(): string;
}

export interface NativeKernel {
  tenant(options: string): NativeTenant;
  start(stepper: Stepper, method: string): number;
}

export interface NativeTenant {
  session(options: string): NativeSession;
  start(stepper: Stepper, method: string, input: string): number;
}

export interface NativeSession {
  invoke(stepper: Stepper, tool: NativeTool, input: string): number;
  start(stepper: Stepper, method: string, input: string): number;
}

export interface Stepper {
  step(operation: number, ceiling?: (question: string) => string): string;
  whenWoken(operation: number): void;
  wait(operation: number, milliseconds: number): boolean;
  answer(operation: number, ticket: number, value?: string): void;
  fail(operation: number, ticket: number, failure: string): void;
  interrupt(operation: number, ticket: number): void;
  cancel(operation: number): void;
  release(operation: number): void;
}

interface Native {
  MAX_DEPTH: number;
  MAX_VALUES: number;
  Tool: new (written: string) => NativeTool;
  Kernel: new (options: string, tools: NativeTool[]) => NativeKernel;
  Stepper: new (wake: (operation: number) => void) => Stepper;
  releaseProcess(): void;
}

function load(): Native {
  const [module, path] = [{ exports: {} }, packaged("sharedos.node")];
  try {
    // `require` goes by the extension of the real file, which a link need not share.
    process.dlopen(module, path);
  } catch (cause) {
    const remedy = "install sharedos again on this platform (on Linux it needs glibc)";
    throw new Unavailable(`${path} cannot be loaded: ${describe(cause)}; ${remedy}`, { cause });
  }
  return module.exports as Native;
}

export const native = load();

/** Calls the native module, and throws its refusal as one of the package's errors. */
export function checked<T>(call: () => T): T {
  try {
    return call();
  } catch (error) {
    const message = (error as Error).message;
    if (!message.startsWith('{"kind":')) throw error;
    const shown: ShownError = JSON.parse(message);
    if (shown.message.includes("unknown field")) {
      // The kernel names the keys as sharedos.toml does.
      shown.message = shown.message.replace(/(?<=`[a-z_]+)_([a-z])/g, (_, it) => it.toUpperCase());
    }
    throw readError(shown);
  }
}
