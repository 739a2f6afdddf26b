/** A session store for the Claude Agent SDK. */

import {
  foldSessionSummary,
  type SessionKey,
  type SessionStore,
  type SessionStoreEntry,
  type SessionSummaryEntry,
} from "@anthropic-ai/claude-agent-sdk";
import { type Chatalog, clientFor, type StoreOptions } from "./client.js";

/** What a summary holds is up to each SDK. */
const format = "typescript";

interface StoredSession {
  sessionId: string;
  mtime: number;
  version: string;
  summary?: SessionSummaryEntry["data"];
}

/** The `sessionStore` among a query's options. */
export class ChatalogSessionStore implements SessionStore {
  readonly client: Chatalog;

  constructor(options: StoreOptions = {}) {
    this.client = clientFor(options);
  }

  async append(key: SessionKey, entries: SessionStoreEntry[]): Promise<void> {
    for (const problem of await this.client.call<string[]>("claude/append", { key, entries })) {
      process.emitWarning(`entries are stored, but not all are in turns: ${problem}`, "Chatalog");
    }
  }

  load(key: SessionKey): Promise<SessionStoreEntry[] | null> {
    return this.client.call("claude/load", { key });
  }

  async listSessions(projectKey: string): Promise<{ sessionId: string; mtime: number }[]> {
    const sessions = await this.#list(projectKey);
    return sessions.map(({ sessionId, mtime }) => ({ sessionId, mtime }));
  }

  /** Folds and saves the summaries of those sessions that have grown since the last call. */
  async listSessionSummaries(projectKey: string): Promise<SessionSummaryEntry[]> {
    const summaries: SessionSummaryEntry[] = [];
    for (let { sessionId, mtime, version, summary } of await this.#list(projectKey)) {
      if (summary === undefined) {
        const key = { projectKey, sessionId };
        summary = foldSessionSummary(undefined, key, (await this.load(key)) ?? []).data;
        await this.client.call("claude/saveSummary", { key, format, version, summary });
      }
      summaries.push({ sessionId, mtime, data: summary });
    }
    return summaries;
  }

  async delete(key: SessionKey): Promise<void> {
    await this.client.call("claude/delete", { key });
  }

  listSubkeys(key: { projectKey: string; sessionId: string }): Promise<string[]> {
    return this.client.call("claude/listSubkeys", { key });
  }

  #list(projectKey: string): Promise<StoredSession[]> {
    return this.client.call("claude/listSessions", { projectKey, format });
  }
}
