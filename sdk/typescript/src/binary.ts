/** Finding the `chatalog` program. */

import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";

/** The program that `CHATALOG_BINARY` names, else the package's own, else the one on the `PATH`. */
export function findBinary(): string {
  return process.env.CHATALOG_BINARY || (existsSync(shippedPath()) ? shippedPath() : "chatalog");
}

export function shippedPath(): string {
  const name = process.platform === "win32" ? "chatalog.exe" : "chatalog";
  const path = `../vendor/${process.platform}-${process.arch}/${name}`;
  return fileURLToPath(new URL(path, import.meta.url));
}
