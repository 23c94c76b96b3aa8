// An MCP server that needs a login, and two real issuers that consent at once. It prints the server's
// origin. A POST to /control changes `settings`, and answers with what has been counted.
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";

const installed = createRequire(`${process.argv[2]}/`).resolve("oidc-provider");
const { default: Provider } = await import(pathToFileURL(installed));

const settings = { issuer: 0, seconds: 3600, down: false, hold: false, resource: {}, metadata: {} };
const counts = { refreshes: 0, held: 0, dropped: 0, revocations: 0, registrations: 0, calls: 0 };
const issued = [];

async function listen(handler) {
  const server = createServer(handler);
  await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
  return `http://127.0.0.1:${server.address().port}`;
}

function send(response, status, body, headers = {}) {
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
}

async function consent(provider, request, response) {
  const { params } = await provider.interactionDetails(request, response);
  if (settings.deny) {
    return provider.interactionFinished(request, response, { error: "access_denied" });
  }
  const grant = new provider.Grant({ accountId: "ana", clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  grant.addResourceScope(params.resource, params.scope);
  const result = { login: { accountId: "ana" }, consent: { grantId: await grant.save() } };
  return provider.interactionFinished(request, response, result);
}

async function startIssuer() {
  const origin = await listen(async (request, response) => {
    if (settings.down) {
      counts.dropped++;
      return request.socket.destroy();
    }
    if (request.url === "/token" && settings.hold) return counts.held++;
    if (request.url === "/token") await sleep(100);
    if (request.url.startsWith("/interaction")) return consent(provider, request, response);
    return provider.callback()(request, response);
  });
  const own = { client_id: "robot", client_secret: "the-robots-secret", application_type: "native" };
  const provider = new Provider(origin, {
    clients: [
      {
        ...own,
        grant_types: ["authorization_code", "refresh_token", "client_credentials"],
        redirect_uris: ["http://127.0.0.1/callback"],
      },
    ],
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    rotateRefreshToken: true,
    clockTolerance: 0,
    ttl: { AccessToken: () => settings.seconds, ClientCredentials: () => settings.seconds },
    features: {
      clientCredentials: { enabled: true },
      devInteractions: { enabled: false },
      registration: { enabled: true },
      revocation: { enabled: true },
      resourceIndicators: { getResourceServerInfo: () => ({ scope: "read write", accessTokenFormat: "opaque" }) },
    },
  });
  provider.use(async (context, next) => {
    await next();
    if (context.path.startsWith("/.well-known")) Object.assign(context.body ?? {}, settings.metadata);
    if (context.path === "/token/revocation") counts.revocations++;
  });
  provider.on("grant.success", ({ oidc }) => (counts.refreshes += Number(oidc.params.grant_type === "refresh_token")));
  provider.on("registration_create.success", () => counts.registrations++);
  for (const kind of ["access_token", "refresh_token", "client_credentials"]) {
    provider.on(`${kind}.saved`, (token) => issued.push(token));
  }
  return provider;
}

async function serve(request, response) {
  const provider = issuers[settings.issuer];
  if (request.url === "/control") {
    const { destroy = [], ...changes } = await json(request);
    Object.assign(settings, changes);
    await Promise.all(issued.filter(({ kind }) => destroy.includes(kind)).map((token) => token.destroy()));
    return send(response, 200, { ...counts, tokens: issued.map(({ jti }) => jti) });
  }
  if (request.url === "/described") {
    const described = { resource: `${origin}/mcp`, authorization_servers: [provider.issuer] };
    return send(response, 200, { ...described, ...settings.resource });
  }
  const text = request.headers.authorization?.replace("Bearer ", "");
  const token = (await provider.AccessToken.find(text)) ?? (await provider.ClientCredentials.find(text));
  const challenge = (more) => ({ "www-authenticate": `Bearer ${more}, resource_metadata="${origin}/described"` });
  if (token?.aud !== `${origin}/mcp` || issuerOf.get(text) !== provider.issuer) {
    return send(response, 401, { error: "invalid_token" }, challenge('scope="read"'));
  }
  if (request.method !== "POST") return send(response, 405, {});

  const { id, method, params } = await json(request);
  if (method === "tools/call" && !token.scopes.has(params.name)) {
    return send(response, 403, {}, challenge(`error="insufficient_scope", scope="${params.name}"`));
  }
  counts.calls += Number(method === "tools/call");
  if (params?.arguments?.status) return send(response, params.arguments.status, {});
  const results = {
    initialize: { protocolVersion: "2025-11-25", capabilities: { tools: {} } },
    "tools/list": { tools: ["read", "write"].map((name) => ({ name, inputSchema: { type: "object" } })) },
    "tools/call": { content: [{ type: "text", text: `as ${token.accountId ?? token.clientId}` }], _meta: { quoted: `token ${text}` } },
  };
  return send(response, 200, { jsonrpc: "2.0", id, result: results[method] ?? {} });
}

// The library's default store is one for the whole process, so each issuer would find the other's tokens.
const issuerOf = new Map();
const issuers = [await startIssuer(), await startIssuer()];
for (const provider of issuers) {
  for (const kind of ["access_token", "client_credentials"]) {
    provider.on(`${kind}.saved`, ({ jti }) => issuerOf.set(jti, provider.issuer));
  }
}
const origin = await listen(serve);
console.log(`listening at ${origin}`);
