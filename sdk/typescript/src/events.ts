/** Iterating over what the server sends of its own accord. */

/** Events in order. Leaving a `for await` loop closes them. While open, they keep Node running. */
export interface Events<T> extends AsyncIterable<T> {
  /** Stops following, which also ends a loop that waits. */
  close(): void;
}

export class EventQueue<T> implements Events<T> {
  #events: T[] = [];
  #error: Error | undefined;
  #isClosed = false;
  #wake = (): void => {};
  readonly #onClose: () => void;

  constructor(onClose: () => void) {
    this.#onClose = onClose;
  }

  push(event: T): void {
    this.#events.push(event);
    this.#wake();
  }

  /** Makes the loop throw, after the events so far. */
  fail(error: Error): void {
    this.#error = error;
    this.#wake();
  }

  close(): void {
    if (!this.#isClosed) {
      this.#isClosed = true;
      this.#onClose();
      this.#wake();
    }
  }

  async *[Symbol.asyncIterator](): AsyncIterator<T> {
    try {
      while (!this.#isClosed) {
        if (this.#events.length > 0) {
          yield this.#events.shift() as T;
        } else if (this.#error) {
          throw this.#error;
        } else {
          await new Promise<void>((resolve) => {
            this.#wake = resolve;
          });
        }
      }
    } finally {
      this.close();
    }
  }
}
