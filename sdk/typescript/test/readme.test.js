import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { test } from "node:test";
import { command, folder, model } from "./support.js";

test("the examples type-check and run", async (t) => {
  const { env } = await model(t);
  const cwd = folder();
  symlinkSync(resolve("node_modules"), join(cwd, "node_modules"));
  const readme = readFileSync("node_modules/chatalog/README.md", "utf8");
  const options = { cwd, env, encoding: "utf8", timeout: 180_000 };
  const tsc = ["--strict", "--skipLibCheck", "--module", "nodenext", "--types", "node"];
  const outputs = [...readme.matchAll(/```ts\n(.*?)```/gs)].map(([, code]) => {
    writeFileSync(join(cwd, "example.mts"), code);
    execFileSync(resolve("node_modules/.bin/tsc"), [...tsc, "example.mts"], options);
    return execFileSync(process.execPath, ["example.mjs"], options);
  });

  const echoes = "Echo: Name a fruit\nEcho: And another\n";
  assert.deepEqual(outputs, ["Why is the total wrong? 2\n", echoes, echoes]);
  const found = command(join(cwd, "data"), "search", "fruit").sessions;
  assert.deepEqual(
    found.map((it) => it.turnCount),
    [2, 2],
  );
});
