/** Waiting for an operation without blocking the event loop. */

import { native } from "./native.js";

const waiting = new Map<number, () => void>();

/** It never fires. While it is referenced, the process stays for the kernel's threads. */
const keepAlive = setInterval(() => {}, 2 ** 31 - 1).unref();

/** This thread's operations. Waking only resolves a promise, so each goes on in its own context. */
export const stepper = new native.Stepper((operation) => {
  waiting.get(operation)?.();
  waiting.delete(operation);
  if (waiting.size === 0) keepAlive.unref();
});

/** Resolves when the operation's next step is due. */
export function woken(operation: number): Promise<void> {
  return new Promise((resolve) => {
    stepper.whenWoken(operation);
    waiting.set(operation, resolve);
    keepAlive.ref();
  });
}
