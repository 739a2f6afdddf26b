import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Chatalog, exchange, findBinary, ProcessError } from "chatalog";
import { folder, open, waitUntil } from "./support.js";

function hasEnded(pid) {
  try {
    return readFileSync(`/proc/${pid}/status`, "utf8").includes("zombie");
  } catch {
    return true;
  }
}

/** Starts a program that prints the id of its server, and then runs `rest`. */
async function parent(rest) {
  const code = `
    import { Chatalog } from "chatalog";
    let store = new Chatalog({ dataDir: ${JSON.stringify(folder())} });
    await store.listSessions();
    console.log(store.pid);
    ${rest}`;
  const child = spawn(process.execPath, ["--expose-gc", "--input-type=module", "--eval", code]);
  const exit = once(child, "exit");
  return { child, exit, pid: Number(await once(child.stdout, "data")) };
}

test("a kill is an error, and loses no acknowledged write", async (t) => {
  const store = open(t);
  const { session } = await store.createSession("shop");
  const ids = Array.from({ length: 500 }, (_, at) => String(at));
  const calls = ids.map((id) => store.appendTurn(session, exchange("Hi", "Done.", id)));
  await calls[10];
  process.kill(store.pid, "SIGKILL");
  const results = await Promise.allSettled(calls);

  assert.ok(results.at(-1).reason instanceof ProcessError);
  assert.match(results.at(-1).reason.message, /killed by SIGKILL/);
  const acknowledged = ids.filter((_, at) => results[at].status === "fulfilled");
  const stored = (await store.read(session)).chats[0].turns.map((it) => it.id);
  assert.deepEqual(stored.slice(0, acknowledged.length), acknowledged);
});

test("a death between calls is reported once", async (t) => {
  const store = open(t);
  await store.createSession("shop");
  process.kill(store.pid, "SIGKILL");
  await waitUntil(() => store.pid === undefined);
  await assert.rejects(store.listSessions(), ProcessError);
  assert.equal((await store.listSessions()).sessions.length, 1);
});

test("the process ends with a killed parent", async () => {
  const { child, pid } = await parent("await store.followList();");
  assert.ok(!hasEnded(pid));
  child.kill("SIGKILL");
  await waitUntil(() => hasEnded(pid));
});

test("a program exits without closing its client", async () => {
  const { exit, pid } = await parent("");
  assert.deepEqual(await exit, [0, null]);
  await waitUntil(() => hasEnded(pid));
});

test("the process ends once its client is garbage", async (t) => {
  const { child, pid } = await parent("store = null; setInterval(gc, 10);");
  t.after(() => child.kill());
  await waitUntil(() => hasEnded(pid));
  assert.equal(child.exitCode, null);
});

test("a failed start says why", async () => {
  const dataDir = join(folder(), "file");
  writeFileSync(dataDir, "");
  await assert.rejects(new Chatalog({ dataDir }).listSessions(), /exited with status 1: .*file/s);
  const store = new Chatalog({ dataDir, binary: "nowhere" });
  await assert.rejects(store.listSessions(), /nowhere cannot be started/);
  await store.close();
});

test("the package's own program is found", () => {
  assert.match(findBinary(), /node_modules\/chatalog\/vendor\//);
});
