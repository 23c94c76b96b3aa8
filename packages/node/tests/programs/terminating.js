/** Terminates worker threads that are busy in each part of a call. */

import { once } from "node:events";
import { parentPort, Worker, workerData } from "node:worker_threads";

if (parentPort === null) {
  for (const part of ["ceiling", "audit", "handler", "calls"]) {
    const worker = new Worker(new URL(import.meta.url), { workerData: [process.argv[2], part] });
    await once(worker, "message");
    await worker.terminate();
  }
} else {
  // Only here, so that the native module is left with no thread that has loaded it.
  const { shop } = await import("../shop.js");
  const [store, part] = workerData;
  const spin = () => {
    parentPort.postMessage("busy");
    for (;;);
  };
  const { call } = await shop({ store, ...(part !== "calls" && { [part]: spin }) });
  const calls = Array.from({ length: 20 }, () => call());
  await Promise.race(calls);
  spin();
}
