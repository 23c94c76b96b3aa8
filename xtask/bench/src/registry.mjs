// An HTTPS server on loopback. It serves the packages of a lock file from npm's cache, and points
// that file at itself. It answers any other path with the length of the header `authorization`.
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";

const tarballs = new Map();
const tls = { cert: readFileSync("../cert.pem"), key: readFileSync("../cert.key") };
const server = createServer(tls, ({ url, headers }, answer) => {
  answer.end(tarballs.has(url) ? readFileSync(tarballs.get(url)) : `${headers.authorization?.length}\n`);
});

server.listen(0, "127.0.0.1", () => {
  const { port } = server.address();
  const lock = JSON.parse(readFileSync("package-lock.json"));
  for (const entry of Object.values(lock.packages).filter(({ integrity }) => integrity)) {
    const hash = Buffer.from(entry.integrity.replace("sha512-", ""), "base64").toString("hex");
    const file = `../cache/_cacache/content-v2/sha512/${hash.slice(0, 2)}/${hash.slice(2, 4)}/${hash.slice(4)}`;
    tarballs.set(`/${hash}.tgz`, file);
    entry.resolved = `https://localhost:${port}/${hash}.tgz`;
  }
  writeFileSync("package-lock.json", JSON.stringify(lock));
  console.log(port);
});
