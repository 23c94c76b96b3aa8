// Usage: held.mjs ERA COMMAND...  Cancels one held call and approves another, with the official SDK.
import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";

const load = createRequire(`${process.env.PEERS}/`);
const [era, command, ...args] = process.argv.slice(2);
const modern = era === "modern";
const { Client } = load(modern ? "@modelcontextprotocol/client" : "@modelcontextprotocol/sdk/client/index.js");
const stdio = load(modern ? "@modelcontextprotocol/client/stdio" : "@modelcontextprotocol/sdk/client/stdio.js");

const client = new Client({ name: "test", version: "1" }, modern ? { versionNegotiation: { mode: { pin: "2026-07-28" } } } : {});
await client.connect(new stdio.StdioClientTransport({ command, args, env: process.env }));

// Gives the call, and the request that its first report of progress names.
function hold(path, signal) {
  return new Promise((resolve, reject) => {
    const params = { name: "files_create", arguments: { path, content: "x" } };
    const options = { signal, onprogress: ({ message }) => resolve({ call, request: message.split(" ").at(-1) }) };
    const call = modern ? client.callTool(params, options) : client.callTool(params, undefined, options);
    call.then(() => reject(new Error("there was no progress")), reject);
  });
}

const cancelling = new AbortController();
const cancelled = await hold("ci/cancelled", cancelling.signal);
cancelling.abort();

const approved = await hold("ci/approved");
execFileSync(command, ["approve", cancelled.request]);
execFileSync(command, ["approve", approved.request]);
const result = await approved.call;
console.log(result.isError ? JSON.stringify(result) : "went on");
await client.close();
