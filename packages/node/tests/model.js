/** The AI SDK's mock model, with a script. */

import { simulateReadableStream } from "ai";
import { MockLanguageModelV4 } from "ai/test";

const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };

/** Makes each `[tool, input]` in a step of its own, and then says all that the tools told it. */
export function scripted(...calls) {
  const answer = ({ prompt }) => {
    const [toolName, input] = calls.shift() ?? [];
    if (toolName === undefined) {
      const parts = prompt.filter(({ role }) => role === "tool").flatMap(({ content }) => content);
      const text = JSON.stringify(parts.map(({ output }) => output.value ?? output.reason));
      return [{ type: "text", text }, { unified: "stop" }];
    }
    const call = { toolCallId: crypto.randomUUID(), toolName, input: JSON.stringify(input) };
    return [{ type: "tool-call", ...call }, { unified: "tool-calls" }];
  };
  return new MockLanguageModelV4({
    async doGenerate(options) {
      const [part, finishReason] = answer(options);
      return { content: [part], finishReason, usage, warnings: [] };
    },
    async doStream(options) {
      const [part, finishReason] = answer(options);
      const text = ["start", "delta", "end"].map((it) => ({
        type: `text-${it}`,
        id: "1",
        delta: part.text,
      }));
      const chunks = [...(part.text ? text : [part]), { type: "finish", finishReason, usage }];
      return { stream: simulateReadableStream({ chunks }) };
    },
  });
}
