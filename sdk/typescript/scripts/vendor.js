// Puts the program that CHATALOG_BINARY names into the package. Without it, the package ships none.

import { cpSync, rmSync } from "node:fs";
import { shippedPath } from "../dist/binary.js";

rmSync(new URL("../vendor", import.meta.url), { recursive: true, force: true });
if (process.env.CHATALOG_BINARY) {
  cpSync(process.env.CHATALOG_BINARY, shippedPath(), { dereference: true });
}
