/** Finishing the record when the process ends in mid-call. */

import { underWay } from "./driver.js";
import { native } from "./native.js";

/** How many milliseconds a store that does not answer may hold up the exit. */
const GRACE = 5000;

let isWatchingExit = false;
/** How many kernels are open whose record outlives the process. */
let lastingKernels = 0;

function finishTheRecord(): void {
  const deadline = Date.now() + GRACE;
  const drivers = [...underWay];
  for (const driver of drivers) driver.interruptAtExit();
  // In turns, since one may wait for another.
  while (drivers.some((driver) => underWay.has(driver)) && Date.now() < deadline) {
    for (const driver of drivers) if (underWay.has(driver)) driver.stepAtExit();
  }
  native.releaseProcess();
}

/** Does what Node.js does when a program has no listener, once the record is whole. */
function onInterrupt(): void {
  if (process.listenerCount("SIGINT") > 1) return;
  finishTheRecord();
  lastingKernels = 0;
  process.off("SIGINT", onInterrupt);
  process.kill(process.pid, "SIGINT");
  // A container's first process survives that.
  process.exit(130);
}

/**
 * Listens only while the program does not. Many listeners end the process only if they are alone,
 * and would wait for this one as it waits for them.
 */
function standIn(): void {
  const listeners = process.listeners("SIGINT");
  const isListening = listeners.includes(onInterrupt);
  const isWanted = lastingKernels > 0 && listeners.length === Number(isListening);
  if (isListening && !isWanted) process.off("SIGINT", onInterrupt);
  if (isWanted && !isListening) {
    process.on("SIGINT", onInterrupt);
    // A listener that has just left may raise the signal again, which takes a turn to arrive.
    setImmediate(() => setImmediate(() => {}));
  }
}

/**
 * Has an opened kernel's calls recorded at an exit, and gives what to call once it is closed. Ctrl-C
 * is caught only for a record that lasts, since a listener cannot stop a program that is busy.
 */
export function watchExit(isLasting: boolean): () => void {
  if (!isWatchingExit) {
    isWatchingExit = true;
    process.on("exit", finishTheRecord);
    // This event comes before its listener is added.
    process.on("newListener", (event) => event === "SIGINT" && queueMicrotask(standIn));
    process.on("removeListener", (event) => event === "SIGINT" && standIn());
  }
  let counted = Number(isLasting);
  lastingKernels += counted;
  standIn();
  return () => {
    lastingKernels -= counted;
    counted = 0;
    standIn();
  };
}
