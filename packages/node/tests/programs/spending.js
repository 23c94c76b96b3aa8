/** A worker thread or a process that tries to spend, once it is told that all are ready. */

import { once } from "node:events";
import { parentPort, workerData } from "node:worker_threads";
import { Denied } from "sharedos";
import { shop } from "../shop.js";

const [store, id, tries] = workerData ?? process.argv.slice(2);
const tell = (message) => (parentPort ? parentPort.postMessage(message) : process.send(message));

const { call, runs } = await shop({ store, id });
tell("ready");
await once(parentPort ?? process, "message");
for (let done = 0; done < Number(tries); done++) {
  await call({ order: "1001", total: 5 }).catch((error) => {
    if (!(error instanceof Denied)) throw error;
  });
}
tell(runs.length * 5);
