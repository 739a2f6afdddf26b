/** The JSON that calls take and return. It is that of `chatalog --json`, and can gain members. */

export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [name: string]: Json };

/** Which sessions to look at. Times are in the form of RFC 3339. */
export interface Filters {
  providers?: string[];
  workspace?: string;
  statuses?: ("idle" | "inProgress" | "inputNeeded" | "error" | "archived")[];
  includeArchived?: boolean;
  unread?: boolean;
  withChanges?: boolean;
  withPullRequest?: boolean;
  pinned?: boolean;
  tags?: string[];
  project?: string;
  branch?: string;
  model?: string;
  machine?: string;
  file?: string;
  commit?: string;
  host?: JsonObject;
  createdAfter?: string;
  createdBefore?: string;
  modifiedSince?: string;
}

export interface ListQuery extends Filters {
  /** 50 by default, and `null` for all. */
  limit?: number | null;
  /** The last page's `nextCursor`. */
  after?: string;
}

export interface SearchQuery extends Filters {
  limit?: number;
  /** Also looks through reasoning, tool input and tool output. */
  everything?: boolean;
  regex?: boolean;
}

export interface UsageQuery extends Filters {
  by?: "day" | "week" | "month" | "project" | "provider" | "model" | "session";
  /** Counts only the calls before this time. */
  until?: string;
}

/** A page has the `last` turns among the first `before`. */
export interface ReadOptions {
  last?: number;
  before?: number;
  rewound?: boolean;
}

export interface NewSession {
  id?: string;
  title?: string;
  workspace?: string;
  metadata?: Record<string, string>;
}

export interface SendOptions {
  /** Makes a retry safe. */
  turnId?: string;
  /** Grants every request for permission. By default all are denied. */
  approveAll?: boolean;
  /** Keeps the message from running as a slash command. */
  asText?: boolean;
}

/** Tokens. `inputTokens` leaves out those that were read from a cache or written to one. */
export interface Tokens {
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
}

/** A session as lists show it. */
export interface Row {
  session: string;
  openLink: string;
  provider: string;
  status: string;
  titleSource: "user" | "agent" | "auto";
  title?: string;
  unread?: boolean;
  pinned?: boolean;
  sourceMissing?: boolean;
  editorOnly?: boolean;
  tags?: string[];
  turnCount?: number;
  models?: string[];
  usage?: Tokens;
  machine?: string;
  workingDirectory?: string;
  workingDirectories?: string[];
  project?: string;
  projectUri?: string;
  createdAt?: string;
  modifiedAt?: string;
  changes?: { files?: number; additions?: number; deletions?: number };
  git?: JsonObject;
  github?: JsonObject;
  host?: JsonObject;
  chats?: JsonObject[];
  handoffFrom?: string;
  handoffTo?: string[];
  health?: "stale" | "identityOnly";
}

export interface Page {
  sessions: Row[];
  nextCursor?: string;
}

export interface Match {
  chat: string;
  openLink: string;
  snippet: string;
  highlights: [start: number, end: number][];
  turn?: string;
  turnNumber?: number;
  rewound?: boolean;
}

export interface Problem {
  message: string;
  session?: string;
}

export interface SearchResults {
  sessions: (Row & { matches: Match[] })[];
  problems?: Problem[];
}

export interface UsageReport {
  rows: (Tokens & { key: string; cost?: number })[];
  total: Tokens & { cost?: number };
  unpricedModels: string[];
  problems?: Problem[];
}

export interface Origin {
  kind: "user" | "agent" | "tool" | "automation" | "systemNotification";
}

export interface Message {
  text: string;
  origin: Origin;
  attachments?: JsonObject[];
  _meta?: JsonObject;
}

/** A completed call needs `success`, `pastTenseMessage` and `confirmed`. */
export interface ToolCall {
  toolCallId: string;
  toolName: string;
  displayName: string;
  invocationMessage: string;
  status: "streaming" | "pending-confirmation" | "running" | "completed" | "cancelled";
  toolInput?: string;
  success?: boolean;
  pastTenseMessage?: string;
  confirmed?: "not-needed" | "user-action" | "setting";
  reason?: "skipped" | "denied";
  content?: JsonObject[];
  _meta?: JsonObject;
}

export type Part =
  | { kind: "markdown" | "reasoning"; id: string; content: string; _meta?: JsonObject }
  | { kind: "toolCall"; toolCall: ToolCall }
  | { kind: "error"; error: { errorType: string; message: string } }
  | { kind: "systemNotification"; content: string; origin?: Origin };

export interface Turn {
  id: string;
  state: "inProgress" | "complete" | "cancelled" | "error";
  message: Message;
  responseParts: Part[];
  startedAt?: string;
  duration?: number;
  usage?: Partial<Tokens> & { model?: string };
  _meta?: JsonObject;
}

export interface Chat {
  id: string;
  kind: "default" | "peer" | "subagent" | "hidden";
  resource: string;
  openLink: string;
  title: string;
  status: number;
  modifiedAt?: string;
  turns: Turn[];
  activeTurn?: Turn;
  omittedTurns?: number;
  origin?: JsonObject;
  queuedMessages?: JsonObject[];
}

export interface Conversation {
  session: Row;
  chats: Chat[];
  earlierTurns?: number;
  laterTurns?: number;
  rewoundTurns?: { chat: string; turn: Turn; before?: string }[];
  unreadableChats?: { id: string; message: string }[];
}

/** Something that an agent, or the subagent `agent`, did. */
export interface AgentEvent {
  type:
    | "turnRequested"
    | "userMessage"
    | "turnNamed"
    | "roundStarted"
    | "textDelta"
    | "reasoningDelta"
    | "text"
    | "reasoning"
    | "messageEnded"
    | "notice"
    | "toolStarted"
    | "toolInput"
    | "toolReady"
    | "permissionRequested"
    | "permissionAnswered"
    | "toolFinished"
    | "lateToolOutput"
    | "turnMeta"
    | "textMeta"
    | "reasoningMeta"
    | "toolMeta"
    | "subagentLinked"
    | "usage"
    | "subagentStarted"
    | "subagentEnded"
    | "subagentListed"
    | "idle"
    | "aborted"
    | "cancelled"
    | "failed"
    | "fact";
  data?: Json;
  agent?: string;
  at?: string;
}

/** After a `reset` the changes are unknown, so list again. */
export type ListEvent =
  | { type: "added" | "changed"; data: Row }
  | { type: "removed"; data: { session: string } }
  | { type: "reset" };

/** An `action` is one of the Agent Host Protocol, such as `chat/delta`. */
export type ChatEvent =
  | { type: "snapshot"; data: Chat }
  | { type: "action"; data: JsonObject & { type: string; turnId: string } }
  | { type: "title"; data: string }
  | { type: "draft"; data: Message | null }
  | { type: "queue"; data: JsonObject[] };

export interface Sent {
  session: string;
  openLink: string;
  turnId: string;
  queued: boolean;
}

export interface Tool {
  name: string;
  description: string;
  inputSchema: JsonObject;
}

export interface ToolResult {
  text: string;
  isError: boolean;
}
