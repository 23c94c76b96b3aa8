/** A support desk on the AI SDK. */

import { generateText, isStepCount, tool as sdkTool } from "ai";
import { currentSession, Kernel, shell, tool } from "sharedos";
import { guard } from "sharedos/ai";
import { z } from "zod";
import { scripted } from "./model.js";
import { BIG, REFUND } from "./shop.js";

const input = z.object({ order: z.string(), total: z.number() });
const refund = tool({ name: REFUND.name, needs: REFUND.needs, input }, ({ total }) => {
  return `refunded ${total}`;
});
const close = tool({ name: "shop.close" }, () => "closed");
const look = tool(
  {
    name: "shop.look",
    input: z.object({ order: z.string() }),
    needs: { action: "read", resource: "orders:/{order}" },
  },
  ({ order }) => `order ${order} is late`,
);

/** Has a sub-agent look at one order. It tries another too, and a refund. */
const research = tool({ name: "desk.research" }, async () => {
  const session = await currentSession().delegate("agent:helper", "read", "orders:/1001");
  const model = scripted(
    ["look", { order: "1001" }],
    ["look", { order: "1002" }],
    ["refund", { order: "1001", total: 1 }],
  );
  const settings = guard({ tools: { look, refund }, session });
  const { text } = await generateText({
    model,
    prompt: "Look.",
    stopWhen: isStepCount(9),
    ...settings,
  });
  return JSON.parse(text);
});

export const settings = {
  stopWhen: isStepCount(9),
  ...guard({
    tools: {
      refund: sdkTool({ description: "Refund an order.", inputSchema: input, execute: refund }),
      close,
      research,
      shell,
      clock: sdkTool({ inputSchema: z.object({}), execute: () => "noon" }),
    },
    unguarded: ["clock"],
  }),
};

export async function openDesk({ files, ...options } = {}) {
  const rules = [BIG, { name: "secrets", resources: "@secrets" }];
  const kernel = await Kernel.open({ tools: [refund, close, look, research], rules, ...options });
  const tenant = kernel.tenant("acme", { owner: "human:ana", files });
  await tenant.grant("agent:desk", "refund", "orders:/1001", { amount: 500 });
  await tenant.grant("agent:desk", "read", "orders:/", { delegable: 1 });
  await tenant.grant("agent:desk", "call", "desk:/tools/research");
  await tenant.grant("agent:desk", "request", "sharedos:/escalation");
  const session = tenant.session("agent:desk", "ticket-88");
  const run = (model, messages = [{ role: "user", content: "Help." }], more = {}) =>
    session.within(() => generateText({ model, messages, ...settings, ...more }));
  return { kernel, tenant, session, run };
}
