import assert from "node:assert/strict";
import { test } from "node:test";
import { Agent, MemorySession, run, setTracingDisabled, tool } from "@openai/agents";
import { ChatalogSession } from "chatalog/openai";
import { command, folder, model, open } from "./support.js";

setTracingDisabled(true);

const user = (content) => ({ type: "message", role: "user", content });

test("it behaves like the SDK's own session", async (t) => {
  async function trace(session) {
    const seen = [await session.getSessionId(), await session.getItems(), await session.popItem()];
    await session.addItems([]);
    await session.addItems([user("A"), user("B"), user("C")]);
    for (const limit of [undefined, 0, 2, 9]) seen.push(await session.getItems(limit));
    seen.push(await session.popItem(), await session.getItems());
    await session.clearSession();
    return [...seen, await session.getItems(), await session.popItem()];
  }
  const ours = await trace(new ChatalogSession("s", { client: open(t) }));
  assert.deepEqual(ours, await trace(new MemorySession({ sessionId: "s" })));
});

test("a real run resumes from the store alone, and a clear erases no turn", async (t) => {
  const { env, requests } = await model(t);
  Object.assign(process.env, { OPENAI_BASE_URL: env.OPENAI_BASE_URL, OPENAI_API_KEY: "dummy" });
  const dataDir = folder();
  const parameters = { type: "object", properties: {}, additionalProperties: true };
  const execute = () => "3 kg";
  const shell = tool({ name: "exec_command", description: "", strict: false, parameters, execute });
  const agent = new Agent({ name: "Grocer", tools: [shell] });
  for (const prompt of ["RUN: weigh quinces", "Now the medlars"]) {
    const session = new ChatalogSession("s", { client: open(t, dataDir) });
    await session.addUsage((await run(agent, prompt, { session })).state.usage, "mock");
  }
  assert.match(requests().at(-1), /3 kg.*medlars/);
  const session = new ChatalogSession("s", { client: open(t, dataDir) });
  const kept = await session.getItems(2);
  await session.clearSession();
  await session.addItems(kept);

  const [hit] = command(dataDir, "search", "medlars").sessions;
  assert.ok(hit.turnCount === 2 && hit.usage.outputTokens > 0);
  const [{ toolCall }] = command(dataDir, "show", hit.session).chats[0].turns[0].responseParts;
  assert.deepEqual(toolCall.content, [{ type: "text", text: "3 kg" }]);
});
