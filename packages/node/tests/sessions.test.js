/** Code that runs late still acts for its own session. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { currentSession } from "sharedos";
import { z } from "zod";
import { SMALL, shop } from "./shop.js";

const whose = () => currentSession().tenant.id;

test("a generator keeps its session when another tenant iterates it", async () => {
  const [acme, other] = [await shop({ id: "acme", handler: whose }), await shop()];
  const seen = [];
  const stream = acme.session.within(async function* () {
    try {
      for (;;) yield acme.refund(SMALL);
    } finally {
      seen.push(whose());
    }
  });
  await other.session.within(async () => {
    for await (const item of stream) if (seen.push(item, whose()) > 2) break;
  });
  assert.deepEqual(seen, ["acme", other.tenant.id, "acme", other.tenant.id, "acme"]);
});

test("a validator and a lazy result run in the session that is called", async () => {
  const input = z.object({ order: z.string(), total: z.number(), note: z.string().default(whose) });
  // biome-ignore lint/suspicious/noThenProperty: A query builder is such an object.
  const handler = ({ note }) => ({ then: (resolve) => resolve([note, whose()]) });
  const other = await shop();
  const acme = await other.session.within(() => shop({ id: "acme", input, handler }));
  const { output } = await other.session.within(() => acme.session.call("shop.refund", SMALL));
  assert.deepEqual(output, ["acme", "acme"]);
});
