/** A session for the OpenAI Agents SDK. */

import type { AgentInputItem, Session, Usage } from "@openai/agents-core";
import { type Chatalog, clientFor, type StoreOptions } from "./client.js";

/** The `session` of a run, stored as `openai-agents:/<sessionId>`. */
export class ChatalogSession implements Session {
  readonly sessionId: string;
  readonly client: Chatalog;

  constructor(sessionId: string, options: StoreOptions = {}) {
    this.sessionId = sessionId;
    this.client = clientFor(options);
  }

  async getSessionId(): Promise<string> {
    return this.sessionId;
  }

  getItems(limit?: number): Promise<AgentInputItem[]> {
    return this.#call("getItems", { limit });
  }

  async addItems(items: AgentInputItem[]): Promise<void> {
    await this.#call("addItems", { items });
  }

  async popItem(): Promise<AgentInputItem | undefined> {
    return (await this.#call<AgentInputItem | null>("popItem")) ?? undefined;
  }

  /** Empties what the model sees. The turns stay until the session is deleted. */
  async clearSession(): Promise<void> {
    await this.#call("clear");
  }

  /** Adds a run's `state.usage` to the last turn, since items have no tokens. */
  async addUsage(usage: Usage, model?: string): Promise<void> {
    const cached = usage.inputTokensDetails.reduce((sum, it) => sum + (it.cached_tokens ?? 0), 0);
    const { inputTokens, outputTokens } = usage;
    await this.#call("addUsage", {
      usage: { inputTokens, outputTokens, cacheReadTokens: cached, model },
    });
  }

  #call<T = void>(method: string, params: object = {}): Promise<T> {
    return this.client.call(`openai/${method}`, { ...params, sessionId: this.sessionId });
  }
}
