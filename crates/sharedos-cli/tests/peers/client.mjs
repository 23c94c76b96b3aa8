// Usage: client.mjs ERA STEPS COMMAND...  Takes each step with the official SDK, and prints the results.
import { createRequire } from "node:module";

const load = createRequire(`${process.env.PEERS}/`);
const [era, steps, command, ...args] = process.argv.slice(2);
const modern = era === "modern";
const { Client } = load(modern ? "@modelcontextprotocol/client" : "@modelcontextprotocol/sdk/client/index.js");
const stdio = load(modern ? "@modelcontextprotocol/client/stdio" : "@modelcontextprotocol/sdk/client/stdio.js");

const client = new Client({ name: "test", version: "1" }, modern ? { versionNegotiation: { mode: { pin: "2026-07-28" } } } : {});
await client.connect(new stdio.StdioClientTransport({ command, args, env: process.env }));
const results = [];
for (const [method, params] of JSON.parse(steps)) {
  results.push(await client[method](params).catch((error) => ({ thrown: error.message })));
}
console.log(JSON.stringify(results));
await client.close();
