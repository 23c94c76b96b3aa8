/** The `sharedos` command, and the package that it comes in. */

import assert from "node:assert/strict";
import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { folder, node, pathOf, STORES, shop } from "./shop.js";

const BIN = pathOf("../dist/bin.js");
const WAYS = {
  "as it is": [BIN],
  "with no execve": ["--import", "data:text/javascript,delete process.execve", BIN],
};

for (const [way, command] of Object.entries(WAYS)) {
  test(`${way}, it runs the packaged binary and passes on its status and signals`, async (t) => {
    const decoys = folder(t);
    writeFileSync(join(decoys, "sharedos"), "#!/bin/sh\necho decoy\n", { mode: 0o755 });
    const version = await node([...command, "--version"], { env: { PATH: decoys } }).ended;
    assert.deepEqual([version.status, version.err], [0, ""]);
    assert.match(version.out, /^sharedos \d/);
    assert.equal((await node([...command, "--no-such-option"]).ended).status, 2);

    const store = STORES.SQLite(t);
    await (await shop({ store, id: "acme" })).kernel.close();
    const serving = node([
      ...command,
      "console",
      "--no-open",
      "--store",
      store,
      "--tenant",
      "acme",
    ]);
    await serving.spoken();
    serving.child.kill("SIGTERM");
    // Its output closes only once the binary has ended too.
    await serving.ended;
  });
}

test("a missing platform package is named", async (t) => {
  const copy = folder(t);
  cpSync(pathOf("../dist"), copy, { recursive: true });
  writeFileSync(join(copy, "package.json"), '{ "type": "module" }');
  for (const entry of ["index.js", "bin.js"]) {
    const { status, err } = await node([join(copy, entry)]).ended;
    assert.notEqual(status, 0);
    assert.match(err, /the package @sharedos\/[a-z0-9-]+ is missing; install/);
  }
});
