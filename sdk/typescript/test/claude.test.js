import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { query } from "@anthropic-ai/claude-agent-sdk";
import { runSessionStoreConformance } from "@anthropic-ai/claude-agent-sdk/testing";
import { ChatalogSessionStore } from "chatalog/claude";
import { command, folder, model, open } from "./support.js";

const stores = [];
after(() => Promise.all(stores.map((it) => it.client.close())));
function newStore() {
  stores.push(new ChatalogSessionStore({ dataDir: folder() }));
  return stores.at(-1);
}
runSessionStoreConformance(newStore, { test });

test("every optional method is present, so that no contract passes unseen", () => {
  for (const name of ["listSessions", "listSessionSummaries", "delete", "listSubkeys"]) {
    assert.equal(typeof ChatalogSessionStore.prototype[name], "function");
  }
});

test("entries come back exactly, and a retry adds nothing", async (t) => {
  const store = new ChatalogSessionStore({ client: open(t) });
  const key = { projectKey: "shop", sessionId: "s" };
  const entry = { type: "custom-title", uuid: "a", n: 0.1, customTitle: "\ud83d \u2028 🛒" };
  await Promise.all([store.append(key, [entry]), store.append(key, [entry, { type: "tag" }])]);
  assert.deepEqual(await store.load(key), [entry, { type: "tag" }]);
  const folded = await store.listSessionSummaries("shop");
  assert.deepEqual(await store.listSessionSummaries("shop"), folded);
});

test("a real run resumes from the store alone", async (t) => {
  const { env, requests } = await model(t);
  const dataDir = folder();
  // The SDK mirrors only the files that are where it expects them.
  env.CLAUDE_CONFIG_DIR = join(env.HOME, ".claude");
  let resume;
  for (const prompt of ["Weigh the quinces", "Now the medlars"]) {
    const sessionStore = new ChatalogSessionStore({ client: open(t, dataDir) });
    const options = { sessionStore, resume, env, cwd: env.HOME };
    for await (const message of query({ prompt, options })) resume = message.session_id;
    rmSync(env.CLAUDE_CONFIG_DIR, { recursive: true, force: true });
  }
  assert.ok(requests().some((it) => it.includes("quinces") && it.includes("medlars")));
  const [hit] = command(dataDir, "search", "medlars").sessions;
  assert.deepEqual([hit.session, hit.turnCount], [`claude:/${resume}`, 2]);
});
