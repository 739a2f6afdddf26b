import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  AgentError,
  BusyError,
  Chatalog,
  ConflictError,
  exchange,
  InvalidError,
  NotFoundError,
} from "chatalog";
import { ChatalogSession } from "chatalog/openai";
import { folder, open, SCRIPTED_AGENT } from "./support.js";

test("turns are listed, searched, paged and counted", async (t) => {
  const store = open(t);
  const { session } = await store.createSession("shop", { id: "cart-1", workspace: "." });
  const long = `Two \u2028 pears ${"🛒".repeat(50_000)}`;
  const usage = { outputTokens: 5, model: "small" };
  const turns = ["One", long, "Three"].map((it) => ({ ...exchange(it, "Done."), usage }));
  await Promise.all(turns.map((it) => store.appendTurn(session, it)));
  await store.setMetadata(session, { title: "Cart", note: "é" });
  await store.setHostValues(session, { ticket: 42 });

  const [row] = (await store.listSessions({ workspace: ".", host: { ticket: 42 } })).sessions;
  assert.deepEqual([row.session, row.title, row.turnCount], ["shop:/cart-1", "Cart", 3]);
  assert.equal((await store.search("pears")).sessions[0].matches[0].turnNumber, 2);
  const page = await store.read("cart", { last: 1, before: 2 });
  assert.deepEqual(
    page.chats[0].turns.map((it) => it.message.text),
    [long],
  );
  assert.equal((await store.usage({ by: "model" })).total.outputTokens, 15);
  assert.deepEqual((await store.usage({ until: "2020-01-01T00:00:00Z" })).rows, []);
  assert.equal((await store.getMetadata(session)).note, "é");
});

test("errors are typed, and leave the process running", async (t) => {
  const store = open(t);
  const { session } = await store.createSession("shop");
  const { pid } = store;
  await store.appendTurn(session, exchange("One", "Done.", "t"));
  await assert.rejects(store.read("nothing"), NotFoundError);
  await assert.rejects(store.appendTurn(session, exchange("One", "Done.", "t")), ConflictError);
  await assert.rejects(store.appendTurn(session, { id: "u" }), InvalidError);
  await assert.rejects(store.appendTurn(session, exchange("x".repeat(32 << 20), "")), InvalidError);
  await assert.rejects(store.setHostValues(session, { big: 1n }), InvalidError);
  await assert.rejects(store.send(session, "Hi"), AgentError);
  await store.deleteSession(session);
  await assert.rejects(store.followChat(session), { kind: "sessionDeleted" });
  assert.equal(store.pid, pid);
});

test("a misspelt filter or option is refused", async (t) => {
  const store = open(t);
  const { session } = await store.createSession("shop");
  const misspelt = { provider: "shop" };
  const refusal = { name: "InvalidError", message: 'there is no option "provider"' };
  for (const method of ["listSessions", "usage"]) {
    await assert.rejects(store[method](misspelt), refusal);
  }
  for (const method of ["search", "read", "createSession", "followChat"]) {
    await assert.rejects(store[method](session, misspelt), refusal);
  }
  await assert.rejects(store.send(session, "Hi", misspelt), refusal);
  await assert.rejects(store.callTool("list_sessions", {}, misspelt), refusal);
  assert.throws(() => new Chatalog(misspelt), refusal);
  assert.throws(() => new ChatalogSession("s", misspelt), refusal);
});

test("another client follows a streamed turn and the list", async (t) => {
  const dataDir = folder();
  const [store, other] = [open(t, dataDir), open(t, dataDir)];
  const changes = await other.followList();
  const { session } = await store.createSession("shop");
  const events = await other.followChat(session);
  const recording = await store.record(session);
  await recording.prompt("Count");
  await recording.text("eleven");
  for await (const event of events) if (JSON.stringify(event).includes("eleven")) break;
  await assert.rejects(other.appendTurn(session, exchange("No", "room")), BusyError);
  await recording.endTurn();
  await recording.finish();

  await store.deleteSession(session);
  let last;
  for await (last of changes) if (last.type === "removed") changes.close();
  assert.deepEqual(last, { type: "removed", data: { session } });
});

test("a message is answered, and the tools see it", async (t) => {
  const dataDir = folder();
  const config = `[agents.shop]\ncommand = ${JSON.stringify(SCRIPTED_AGENT)}\n`;
  writeFileSync(join(dataDir, "config.toml"), config);
  const store = open(t, dataDir);
  const { session } = await store.createSession("shop");
  const turn = await store.waitFor(await store.send(session, "Count pears", { turnId: "t" }));
  assert.deepEqual([turn.id, turn.state], ["t", "complete"]);

  assert.ok((await store.listTools()).some((it) => it.name === "search_sessions"));
  const { text } = await store.callTool("search_sessions", { query: "pears" });
  assert.ok(text.includes(session));
});
