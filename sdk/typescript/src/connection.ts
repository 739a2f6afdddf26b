/** Starting the server when it is needed, and again after it has ended. */

import { findBinary } from "./binary.js";
import { ProcessError } from "./errors.js";
import { Server } from "./server.js";

export class Connection {
  readonly #binary: string | undefined;
  readonly #args: string[];
  #server: Server | undefined;

  constructor(binary: string | undefined, args: string[]) {
    this.#binary = binary;
    this.#args = args;
  }

  get pid(): number | undefined {
    return this.#server?.pid;
  }

  /** A running server. If the last one died unnoticed, this first throws once. */
  server(): Server {
    const last = this.#server;
    if (last?.failure !== undefined) {
      this.#server = undefined;
      if (!last.isReported) throw new ProcessError(last.failure);
    }
    this.#server ??= new Server(this.#binary ?? findBinary(), this.#args);
    return this.#server;
  }

  async end(): Promise<void> {
    const server = this.#server;
    this.#server = undefined;
    await server?.end();
  }
}
