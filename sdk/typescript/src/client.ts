/** The client. */

import { randomUUID } from "node:crypto";
import { resolve } from "node:path";
import { Connection } from "./connection.js";
import { ProcessError } from "./errors.js";
import type { Events } from "./events.js";
import { checkOptions, checkQuery } from "./options.js";
import { Recording } from "./recording.js";
import type * as types from "./types.js";

export interface Options {
  /** By default, that of the `chatalog` command. */
  dataDir?: string;
  /** The `chatalog` program. */
  binary?: string;
  /** Whether to import the agents' own files in the background. */
  importHistory?: boolean;
}

/** Where an SDK's store keeps its data. Without a `client`, stores of one `dataDir` share one. */
export interface StoreOptions {
  dataDir?: string;
  client?: Chatalog;
}

const shared = new Map<string | undefined, WeakRef<Chatalog>>();
const unused = new FinalizationRegistry<Connection>((connection) => connection.end());
/** Keeps a client in use for as long as its events or recordings are. */
const owners = new WeakMap<object, Chatalog>();

/**
 * A data directory. The first call starts a `chatalog` process. Calls run in the order in which they
 * were made, and a write that has resolved is durable.
 *
 * A `session` is a URI, a link, or a unique start or end of an id. Where a chat is needed, it stands
 * for the default chat unless it is a link to another.
 */
export class Chatalog {
  readonly #connection: Connection;

  constructor(options: Options = {}) {
    checkOptions(options, { dataDir: true, binary: true, importHistory: true });
    const { dataDir, binary, importHistory } = options;
    const args = ["serve", "--stdio"];
    if (dataDir !== undefined) args.push("--data-dir", resolve(dataDir));
    if (!importHistory) args.push("--no-import");
    this.#connection = new Connection(binary, args);
    unused.register(this, this.#connection);
  }

  /** The one client of a data directory. Its process ends some time after nothing refers to it. */
  static shared(dataDir?: string): Chatalog {
    const path = dataDir === undefined ? undefined : resolve(dataDir);
    const client = shared.get(path)?.deref() ?? new Chatalog({ dataDir: path });
    shared.set(path, new WeakRef(client));
    return client;
  }

  /** The id of the `chatalog` process, while one runs. */
  get pid(): number | undefined {
    return this.#connection.pid;
  }

  /** Waits for the calls so far, and ends the process. A later call starts another. */
  close(): Promise<void> {
    return this.#connection.end();
  }

  /** Calls the server's method `chatalog/<method>`. */
  async call<T = void>(method: string, params: object = {}): Promise<T> {
    return this.#connection.server().call(method, params);
  }

  /** A page of sessions, the latest first. */
  async listSessions(query: types.ListQuery = {}): Promise<types.Page> {
    checkQuery(query, { limit: true, after: true });
    return this.call("listSessions", withFolder(query));
  }

  /** The sessions that have all the words, as `chatalog search` finds them. */
  async search(text: string, query: types.SearchQuery = {}): Promise<types.SearchResults> {
    checkQuery(query, { limit: true, everything: true, regex: true });
    return this.call("search", { ...withFolder(query), text });
  }

  /** Tokens and cost. */
  async usage(query: types.UsageQuery = {}): Promise<types.UsageReport> {
    checkQuery(query, { by: true, until: true });
    return this.call("usage", withFolder(query));
  }

  /** A session with its chats. */
  async read(session: string, options: types.ReadOptions = {}): Promise<types.Conversation> {
    checkOptions(options, { last: true, before: true, rewound: true });
    return this.call("read", { ...options, channel: session });
  }

  /** Creates a session. If one has this `id`, it only gets the given values. */
  async createSession(provider: string, options: types.NewSession = {}): Promise<types.Row> {
    checkOptions(options, { id: true, title: true, workspace: true, metadata: true });
    return this.call("createSession", { ...withFolder(options), provider });
  }

  /** Deletes a session for good. */
  deleteSession(session: string): Promise<void> {
    return this.call("deleteSession", { channel: session });
  }

  /** Appends a finished turn. Its id must be new, so a retry never stores it twice. */
  appendTurn(session: string, turn: types.Turn): Promise<void> {
    return this.call("appendTurn", { channel: session, turn });
  }

  /** Starts to stream turns into a chat. */
  async record(session: string): Promise<Recording> {
    const server = this.#connection.server();
    const id = server.nextId();
    await server.call("startRecording", { id, channel: session });
    const recording = new Recording((method, params) => server.call(method, { ...params, id }));
    owners.set(recording, this);
    return recording;
  }

  /** The text of every key that has a value. */
  async getMetadata(session: string): Promise<Record<string, string>> {
    type Result = { metadata: { key: string; value: string }[] };
    const { metadata } = await this.call<Result>("getMetadata", { channel: session });
    return Object.fromEntries(metadata.map(({ key, value }) => [key, value]));
  }

  /** Sets keys of `chatalog meta keys`, or any other, to texts. `null` unsets one. */
  setMetadata(session: string, values: Record<string, string | null>): Promise<void> {
    return this.call("setMetadata", { channel: session, values });
  }

  /** Sets small values that rows show, and filters match, as `host`. `null` unsets one. */
  setHostValues(session: string, values: types.JsonObject): Promise<void> {
    return this.call("setHostValues", { channel: session, values });
  }

  /** The changes to the list from now on, whichever process makes them. */
  followList(): Promise<Events<types.ListEvent>> {
    return this.#follow("followList", {});
  }

  /** A snapshot of a chat's `last` turns, or 50, and then each change. */
  async followChat(
    session: string,
    options: { last?: number } = {},
  ): Promise<Events<types.ChatEvent>> {
    checkOptions(options, { last: true });
    return this.#follow("followChat", { ...options, channel: session });
  }

  /** Queues a message for the chat's agent. */
  async send(session: string, text: string, options: types.SendOptions = {}): Promise<types.Sent> {
    checkOptions(options, { turnId: true, approveAll: true, asText: true });
    return this.call("send", { ...options, channel: session, text });
  }

  /** Waits until a message's turn has ended, with any outcome. Other calls go on meanwhile. */
  async waitFor({ openLink, turnId }: types.Sent): Promise<types.Turn> {
    const turns = await this.#follow<types.Turn>("followTurn", { channel: openLink, turnId });
    for await (const turn of turns) return turn;
    throw new ProcessError("the turn can no longer be followed");
  }

  /** Asks the running turn to stop, and returns its id. */
  cancel(session: string): Promise<string | null> {
    return this.call("cancel", { channel: session });
  }

  /** The session tools, to offer to a model. */
  async listTools(): Promise<types.Tool[]> {
    return (await this.call<{ tools: types.Tool[] }>("listTools")).tools;
  }

  /** Runs a session tool without asking anyone. `caller` is the calling chat's link. */
  async callTool(
    name: string,
    args: types.JsonObject = {},
    options: { caller?: string } = {},
  ): Promise<types.ToolResult> {
    checkOptions(options, { caller: true });
    return this.call("callTool", { ...options, name, arguments: args });
  }

  async #follow<T>(method: string, params: object): Promise<Events<T>> {
    const events = await this.#connection.server().follow<T>(method, params);
    owners.set(events, this);
    return events;
  }
}

/** The client that an SDK's store uses. */
export function clientFor(options: StoreOptions): Chatalog {
  checkOptions(options, { dataDir: true, client: true });
  return options.client ?? Chatalog.shared(options.dataDir);
}

/** A complete turn in which an agent has just answered a person with text. */
export function exchange(prompt: string, reply: string, id: string = randomUUID()): types.Turn {
  return {
    id,
    state: "complete",
    startedAt: new Date().toISOString(),
    message: { text: prompt, origin: { kind: "user" } },
    responseParts: [{ kind: "markdown", id: "p0", content: reply }],
  };
}

function withFolder({ workspace, ...rest }: { workspace?: string }): object {
  const isPath = workspace !== undefined && !workspace.includes("://");
  return { ...rest, workspace: isPath ? resolve(workspace) : workspace };
}
