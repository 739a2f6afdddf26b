// These tests run against the installed package. `.ci/sdk` installs it, and names REPOSITORY and
// SCRIPTED_AGENT.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { Chatalog, findBinary } from "chatalog";

export const { REPOSITORY, SCRIPTED_AGENT } = process.env;

const root = mkdtempSync(join(tmpdir(), "chatalog-"));
process.on("exit", () => rmSync(root, { recursive: true, force: true, maxRetries: 5 }));
for (const name of Object.keys(process.env)) {
  if (!["PATH", "CHATALOG_BINARY"].includes(name)) delete process.env[name];
}
Object.assign(process.env, { HOME: root, OPENAI_AGENTS_DISABLE_TRACING: "1" });

export function folder() {
  return mkdtempSync(join(root, "folder-"));
}

export function open(t, dataDir = folder()) {
  const store = new Chatalog({ dataDir });
  t.after(() => store.close());
  return store;
}

export function command(dataDir, ...args) {
  return JSON.parse(execFileSync(findBinary(), ["--data-dir", dataDir, "--json", ...args]));
}

export async function waitUntil(holds) {
  const signal = AbortSignal.timeout(60_000);
  while (!holds()) await setTimeout(10, undefined, { signal });
}

/** Starts a mock on loopback. Returns the environment that points both SDKs at it, and its log. */
export async function model(t) {
  const log = join(folder(), "requests.jsonl");
  const script = join(REPOSITORY, "tests/real_agents/mock_model.py");
  const mock = spawn("python3", [script, "--port", "0", "--log", log]);
  t.after(() => mock.kill());
  const url = String(await once(mock.stdout, "data")).trim();
  const env = {
    ...process.env,
    HOME: folder(),
    ANTHROPIC_BASE_URL: url,
    ANTHROPIC_API_KEY: "dummy",
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    OPENAI_BASE_URL: `${url}/v1`,
    OPENAI_API_KEY: "dummy",
  };
  return { env, requests: () => readFileSync(log, "utf8").trim().split("\n") };
}
