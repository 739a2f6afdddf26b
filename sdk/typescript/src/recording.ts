/** Streaming an agent's output into a chat. */

import type { AgentEvent } from "./types.js";

/** A chat that is being streamed into. Nothing else can add turns to it until `finish`. */
export class Recording {
  readonly #call: (method: string, params: object) => Promise<void>;

  constructor(call: (method: string, params: object) => Promise<void>) {
    this.#call = call;
  }

  /** Applies events, and resolves once they are durable. */
  feed(...events: AgentEvent[]): Promise<void> {
    return this.#call("feed", { events });
  }

  /** Starts a turn. */
  prompt(text: string): Promise<void> {
    const message = { text, origin: { kind: "user" } };
    return this.feed({ type: "userMessage", data: { message } });
  }

  /** Extends the answer. */
  text(delta: string): Promise<void> {
    return this.feed({ type: "textDelta", data: delta });
  }

  /** Completes the turn. */
  endTurn(): Promise<void> {
    return this.feed({ type: "idle" });
  }

  /** Frees the chat. A turn that still runs ends as an error. */
  finish(): Promise<void> {
    return this.#call("finishRecording", {});
  }
}
