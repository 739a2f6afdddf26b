/**
 * Refusing misspelt options, which plain JavaScript lets through. The server ignores members that it
 * does not know, so a misspelt filter would list too much.
 */

import { InvalidError } from "./errors.js";
import type * as types from "./types.js";

/** The names of an object's members. The compiler keeps such a list complete. */
type Names<T> = Record<keyof T, true>;

const FILTERS: Names<types.Filters> = {
  providers: true,
  workspace: true,
  statuses: true,
  includeArchived: true,
  unread: true,
  withChanges: true,
  withPullRequest: true,
  pinned: true,
  tags: true,
  project: true,
  branch: true,
  model: true,
  machine: true,
  file: true,
  commit: true,
  host: true,
  createdAfter: true,
  createdBefore: true,
  modifiedSince: true,
};

/** Throws if `options` has a member that is not in `known`. */
export function checkOptions<T extends object>(options: T, known: Names<NoInfer<T>>): void {
  const unknown = Object.keys(options).find((name) => !Object.hasOwn(known, name));
  if (unknown !== undefined) throw new InvalidError(`there is no option "${unknown}"`, "invalid");
}

/** Throws if `query` has a member that is neither a filter nor in `others`. */
export function checkQuery<T extends types.Filters>(
  query: T,
  others: Names<Omit<NoInfer<T>, keyof types.Filters>>,
): void {
  checkOptions<object>(query, { ...FILTERS, ...others });
}
