/** Leaves in the middle of a call, in the way that it is told. */

import { Worker, workerData } from "node:worker_threads";
import { endings, shop } from "../shop.js";

const words = process.argv.slice(2);
const [store, id, way] = workerData ?? words;
const waitForCtrlC = () => {
  console.log("running");
  return new Promise((resolve) => setTimeout(resolve, 2 ** 30));
};

/** As libraries do that clean up: it ends the process only if nobody else listens. */
function whenAlone() {
  if (process.listenerCount("SIGINT") > 1) return;
  process.off("SIGINT", whenAlone);
  process.kill(process.pid, "SIGINT");
}

const ways = {
  exit: () => process.exit(7),
  uncaught: () => new Promise(() => setImmediate(() => JSON.parse("{"))),
  stalled: () => new Promise(() => {}),
  interrupt: waitForCtrlC,
  alone() {
    process.on("SIGINT", whenAlone);
    return waitForCtrlC();
  },
  listening: () =>
    new Promise((resolve) => {
      const timer = setTimeout(() => {}, 2 ** 30);
      process.once("SIGINT", () => resolve(clearTimeout(timer)));
      console.log("running");
    }),
};

if (way === "terminated") {
  const { tenant } = await shop({ store, id });
  const worker = new Worker(new URL(import.meta.url), {
    workerData: [store, id, "interrupt"],
    stdout: true,
  });
  worker.stdout.once("data", async () => {
    await worker.terminate();
    while ((await endings(tenant)).length === 0);
  });
} else {
  const audit = way === "exit" ? async (events) => console.log(events.at(-1).outcome) : undefined;
  const { call } = await shop({ store, id, audit, handler: ways[way] });
  call();
}
