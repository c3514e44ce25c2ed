// Changes on their way to the server. They go in order, outlast a reload, and are safe to send twice.

import { request } from "./api.js";
import { showError } from "./dom.js";
import { recall, remember } from "./state.js";

const RETRY_MS = 2000;
const outboxes = [];

export class Outbox {
  #sending = null;
  #retry = null;
  error = null; // Why the first change has not been saved.

  /** `changed(saved)` is called at every turn. A change whose failure `isFinal` is dropped with a message. */
  constructor(name, { changed, isFinal }) {
    Object.assign(this, { name, changed, isFinal, waiting: recall(name) ?? [] });
    outboxes.push(this);
  }

  get isEmpty() {
    return this.waiting.length === 0;
  }

  add(method, url, body) {
    remember(this.name, (this.waiting = [...this.waiting, { method, url, body }]));
    this.changed();
    return this.send();
  }

  discard() {
    remember(this.name, (this.waiting = []));
    this.error = null;
    this.changed();
  }

  /** Resolves when all have been sent, or one has failed. */
  send() {
    this.#sending ??= this.#sendAll().finally(() => (this.#sending = null));
    return this.#sending;
  }

  async #sendAll() {
    clearTimeout(this.#retry);
    while (!this.isEmpty) {
      const [change] = this.waiting;
      const error = await request(change.method, change.url, change.body).then(
        () => null,
        (error) => error,
      );
      this.error = error && !this.isFinal(error) ? error : null;
      if (this.error) {
        if (!error.status) this.#retry = setTimeout(() => this.send(), RETRY_MS);
        return this.changed();
      }
      if (error) showError(error);
      remember(this.name, (this.waiting = this.waiting.filter((other) => other !== change)));
      this.changed(error ? undefined : change);
    }
  }
}

window.addEventListener("beforeunload", (event) => outboxes.some(({ error }) => error) && event.preventDefault());
