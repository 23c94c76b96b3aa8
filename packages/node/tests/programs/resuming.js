/** Resumes a paused run of the support desk, and prints what the model was told. */

import { resume } from "sharedos/ai";
import { openDesk } from "../desk.js";
import { scripted } from "../model.js";

const [store, messages] = process.argv.slice(2);
const { run } = await openDesk({ store });
console.log((await run(scripted(), resume(JSON.parse(messages)))).text);
