/** A client of Chatalog, the session store for coding agents. */

export { findBinary } from "./binary.js";
export { Chatalog, exchange, type Options, type StoreOptions } from "./client.js";
export {
  AgentError,
  BusyError,
  ChatalogError,
  ConflictError,
  InvalidError,
  NotFoundError,
  ProcessError,
  StorageError,
} from "./errors.js";
export type { Events } from "./events.js";
export type { Recording } from "./recording.js";
export type * from "./types.js";
