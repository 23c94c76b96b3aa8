// The client that MCP's conformance suite tests: a gateway in front of the suite's server, and a user
// who logs in when told to. The suite gives the server's URL as the last argument.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

const MAX_LOGINS = 3;
const { SHAREDOS, MCP_CONFORMANCE_SCENARIO: scenario, MCP_CONFORMANCE_CONTEXT } = process.env;
const context = JSON.parse(MCP_CONFORMANCE_CONTEXT ?? "{}");
const folder = mkdtempSync(join(tmpdir(), "sharedos-interop-"));
const env = { PATH: process.env.PATH, XDG_STATE_HOME: join(folder, "state"), SECRET: context.client_secret };
const options = { cwd: join(folder, "project"), env };
process.on("exit", () => rmSync(folder, { recursive: true }));

function sharedos(...words) {
  return spawnSync(SHAREDOS, words, { ...options, encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] });
}

function start(...words) {
  const child = spawn(SHAREDOS, words, { ...options, stdio: ["pipe", "pipe", "inherit"] });
  return { child, lines: createInterface(child.stdout), ended: once(child, "exit") };
}

function configure() {
  const id = scenario === "auth/basic-cimd" ? "https://conformance-test.local/client-metadata.json" : context.client_id;
  const secret = context.client_secret ? ", client_secret_env = 'SECRET'" : "";
  const oauth = id ? `oauth = { client_id = '${id}'${secret} }` : "";
  const grant = "[[grant]]\nto = 'agent:a'\nactions = ['*']\nresources = ['far:/']";
  const server = `[servers.far]\nurl = '${process.argv.at(-1)}'\n${oauth}`;
  mkdirSync(options.cwd);
  writeFileSync(join(options.cwd, "sharedos.toml"), `actor = 'agent:a'\n${server}\n${grant}\n`);
  sharedos("trust", "--yes");
}

async function logIn() {
  const { lines, ended } = start("login", "far", "--no-open");
  lines.on("line", (line) => line.startsWith("http") && fetch(line));
  await ended;
}

function argumentsFor({ name: tool, inputSchema: { properties = {}, required = [] } }, all) {
  if (tool.endsWith("json_schema_echo")) {
    return { schema: all.find(({ name }) => name !== tool).inputSchema };
  }
  const values = { string: "text", number: 2, integer: 2, boolean: true };
  return Object.fromEntries(required.map((name) => [name, values[properties[name]?.type]]));
}

// Uses all that the gateway offers, and says whether a login is missing.
async function work() {
  const { child, lines, ended } = start("mcp");
  const waiting = new Map();
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const request = (method, params = {}) =>
    new Promise((answered) => send({ id: waiting.set(waiting.size, answered).size - 1, method, params }));
  lines.on("line", (line) => {
    const { id, method, params, result = {} } = JSON.parse(line);
    if (method === "elicitation/create") {
      const fields = Object.entries(params.requestedSchema?.properties ?? {});
      const content = Object.fromEntries(fields.map(([name, field]) => [name, field.default ?? true]));
      send({ id, result: { action: "accept", content } });
    } else if (!method) {
      waiting.get(id)(result);
    }
  });

  await request("initialize", { protocolVersion: "2025-11-25", capabilities: { elicitation: {} } });
  const { tools = [] } = await request("tools/list");
  const usual = tools.map((tool) => ({ name: tool.name, arguments: argumentsFor(tool, tools) }));
  const given = context.toolCalls?.map((call) => ({ ...call, name: `far__${call.name}` }));
  const codes = [];
  for (const call of given ?? usual) {
    codes.push((await request("tools/call", call))._meta?.["sharedos/code"]);
  }
  for (const { uri } of (await request("resources/list")).resources ?? []) {
    await request("resources/read", { uri });
  }
  for (const { name } of (await request("prompts/list")).prompts ?? []) {
    await request("prompts/get", { name });
  }
  child.stdin.end();
  await ended;
  const needsLogin = () => JSON.parse(sharedos("servers", "--json").stdout)[0].login !== undefined;
  return codes.some((code) => code?.endsWith("_required")) || (tools.length === 0 && needsLogin());
}

configure();
for (let logins = 0; (await work()) && logins < MAX_LOGINS; logins++) {
  await logIn();
}
