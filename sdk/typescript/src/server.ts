/** JSON-RPC with one `chatalog serve --stdio`. */

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { fromJson, InvalidError, ProcessError, type RpcError } from "./errors.js";
import { EventQueue, type Events } from "./events.js";

/** A larger message would end the server. */
const MESSAGE_BYTES = 32 << 20;
const STDERR_CHARS = 4000;

interface Incoming {
  id?: number;
  result?: unknown;
  error?: RpcError;
  method?: string;
  params?: { id: number; event?: unknown; error?: RpcError };
}

interface Call {
  resolve(result: unknown): void;
  reject(error: Error): void;
}

/** The server ends when its input does, and so with this process at the latest. */
export class Server {
  /** Why the process ended. */
  failure: string | undefined;
  /** Whether a caller has been told of the `failure`. */
  isReported = false;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #exited: Promise<void>;
  readonly #calls = new Map<number, Call>();
  readonly #followers = new Map<number, EventQueue<unknown>>();
  #lastId = 0;
  #isEnding = false;
  #line = "";
  #stderr = "";

  constructor(binary: string, args: string[]) {
    // The server gets its own process group, so that Ctrl-C cannot stop it before the program's
    // last writes.
    const child = spawn(binary, args, { detached: true, windowsHide: true });
    this.#child = child;
    child.on("error", (error) => this.#fail(`${binary} cannot be started: ${error.message}`));
    // The end of the process is reported when it closes.
    child.stdin.on("error", () => {});
    child.stdout.setEncoding("utf8").on("data", (text: string) => this.#read(text));
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-STDERR_CHARS);
    });
    this.#exited = new Promise((resolve) => {
      child.on("close", (code, signal) => {
        const how = signal ? `was killed by ${signal}` : `exited with status ${code}`;
        const cause = this.#stderr.trim();
        const failure = `the chatalog process ${how}${cause && `: ${cause}`}`;
        this.#fail(this.#isEnding && code === 0 ? "the client was closed" : failure);
        resolve();
      });
    });
    const hello = { clientId: "typescript", protocolVersions: ["1.0.0"] };
    // If this fails, so does the first call.
    this.#send("initialize", hello).catch(() => {});
  }

  get pid(): number | undefined {
    return this.failure === undefined ? this.#child.pid : undefined;
  }

  nextId(): number {
    return ++this.#lastId;
  }

  call<T>(method: string, params: object): Promise<T> {
    return this.#send(`chatalog/${method}`, params) as Promise<T>;
  }

  async follow<T>(method: string, params: object): Promise<Events<T>> {
    const id = this.nextId();
    const events = new EventQueue<T>(() => {
      // A process that has ended follows nothing.
      if (this.#followers.delete(id)) this.call("unfollow", { id }).catch(() => {});
    });
    this.#followers.set(id, events);
    try {
      await this.call(method, { ...params, id });
    } catch (error) {
      events.close();
      throw error;
    }
    return events;
  }

  /** Lets the server answer the calls so far, and waits until it has exited. */
  end(): Promise<void> {
    this.#isEnding = true;
    this.#child.stdin.end();
    this.#keepNodeRunning();
    return this.#exited;
  }

  async #send(method: string, params: object): Promise<unknown> {
    if (this.failure !== undefined) {
      this.isReported = true;
      throw new ProcessError(this.failure);
    }
    const id = this.nextId();
    const line = encode({ jsonrpc: "2.0", id, method, params });
    return new Promise((resolve, reject) => {
      this.#calls.set(id, { resolve, reject });
      if (!this.#isEnding) this.#child.stdin.write(line);
      this.#keepNodeRunning();
    });
  }

  /** Splits at line feeds only: `readline` would also split a string at U+2028. */
  #read(text: string): void {
    const lines = text.split("\n");
    lines[0] = this.#line + lines[0];
    this.#line = lines.pop() ?? "";
    try {
      for (const line of lines) this.#receive(JSON.parse(line));
    } catch (error) {
      this.#fail(`the output of the chatalog process could not be read: ${error}`);
      this.#child.kill();
    }
    this.#keepNodeRunning();
  }

  #receive({ id, result, error, method, params }: Incoming): void {
    if (method === "chatalog/event" && params) {
      const events = this.#followers.get(params.id);
      if (params.error) {
        this.#followers.delete(params.id);
        events?.fail(fromJson(params.error));
      } else {
        events?.push(params.event);
      }
    } else if (id !== undefined) {
      const call = this.#calls.get(id);
      if (!call) throw new Error(error?.message ?? "a response has no request");
      this.#calls.delete(id);
      if (error) call.reject(fromJson(error));
      else call.resolve(result);
    }
  }

  #fail(failure: string): void {
    if (this.failure !== undefined) return;
    this.failure = failure;
    this.isReported = this.#isAwaited();
    for (const call of this.#calls.values()) call.reject(new ProcessError(failure));
    for (const events of this.#followers.values()) events.fail(new ProcessError(failure));
    this.#calls.clear();
    this.#followers.clear();
  }

  #isAwaited(): boolean {
    return this.#calls.size + this.#followers.size > 0;
  }

  /** A program that waits for nothing can exit without closing its client. */
  #keepNodeRunning(): void {
    const { stdin, stdout, stderr } = this.#child;
    for (const handle of [this.#child, ...([stdin, stdout, stderr] as Socket[])]) {
      if (this.#isEnding || this.#isAwaited()) handle.ref();
      else handle.unref();
    }
  }
}

function encode(message: object): Buffer {
  let line: Buffer;
  try {
    line = Buffer.from(`${JSON.stringify(message)}\n`);
  } catch (error) {
    throw new InvalidError(`an argument is not JSON: ${error}`, "invalid");
  }
  if (line.length > MESSAGE_BYTES) {
    throw new InvalidError("a call has at most 32 MiB of JSON", "invalid");
  }
  return line;
}
