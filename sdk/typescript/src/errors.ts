/** How calls fail. */

/** A call failed. Match on the class or on `kind`, since messages can be reworded. */
export class ChatalogError extends Error {
  readonly kind: string;

  constructor(message: string, kind = "other") {
    super(message);
    this.name = new.target.name;
    this.kind = kind;
  }
}

/** The session, chat or turn does not exist, or was deleted or excluded. */
export class NotFoundError extends ChatalogError {}

/** An argument is malformed, ambiguous or beyond a limit. Nothing was changed. */
export class InvalidError extends ChatalogError {}

/** The id is taken, or another writer came first. */
export class ConflictError extends ChatalogError {}

/** The chat is running, or a database is locked. A later try can succeed. */
export class BusyError extends ChatalogError {}

/** The chat's agent cannot be run. */
export class AgentError extends ChatalogError {}

/** A database or the data directory failed. */
export class StorageError extends ChatalogError {}

/**
 * The `chatalog` process did not start, or has ended. Every call that returned is stored. The call
 * that failed with this may or may not be.
 */
export class ProcessError extends ChatalogError {
  constructor(message: string) {
    super(message, "process");
  }
}

export interface RpcError {
  code: number;
  message: string;
  data?: { kind?: string };
}

const INVALID_PARAMS = -32602;
const CLASSES: Record<string, typeof ChatalogError> = {
  sessionNotFound: NotFoundError,
  sessionDeleted: NotFoundError,
  sessionExcluded: NotFoundError,
  chatNotFound: NotFoundError,
  turnNotFound: NotFoundError,
  invalid: InvalidError,
  ambiguous: InvalidError,
  duplicate: ConflictError,
  conflict: ConflictError,
  chatBusy: BusyError,
  storeBusy: BusyError,
  agent: AgentError,
  store: StorageError,
};

export function fromJson(error: RpcError): ChatalogError {
  const kind = error.data?.kind ?? (error.code === INVALID_PARAMS ? "invalid" : "other");
  return new (CLASSES[kind] ?? ChatalogError)(error.message, kind);
}
