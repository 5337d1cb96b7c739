// One game, kept in step with the server: moves go out in order, and states come in from anywhere.

import { follow, get, post, postMove } from "./api.js";
import { toast } from "./dom.js";

export const isOver = (state) => !["ready", "playing"].includes(state.status);

export class Session {
  #queue = Promise.resolve();
  #receivedAt = performance.now();
  #stream = null;

  /** `onChange(before)` follows each new state; `onNewGame(state)` tells of one begun elsewhere. */
  constructor(state, signal, onChange, onNewGame) {
    Object.assign(this, { state, signal, onChange, onNewGame, path: `games/${state.id}` });
    document.addEventListener("visibilitychange", () => this.#tuneIn(), { signal });
    signal.addEventListener("abort", () => this.#tuneIn());
    this.#tuneIn();
  }

  get elapsedMs() {
    const { status, elapsed_ms } = this.state;
    return elapsed_ms + (status === "playing" ? performance.now() - this.#receivedAt : 0);
  }

  /** A move waits for those before it, so that it names the revision they led to. */
  move(action, body = {}) {
    return this.#inTurn(() => {
      if (action !== "undo" && (isOver(this.state) || this.state.exploded)) return this.state;
      return postMove(`${this.path}/${action}`, { ...body, revision: this.state.revision });
    });
  }

  request(action) {
    return this.#inTurn(() => post(`${this.path}/${action}`));
  }

  #inTurn(send) {
    this.#queue = this.#queue.then(async () => {
      try {
        this.#accept(await send());
      } catch (error) {
        toast(
          error.message.includes("stale") ? "the board changed on another device" : error.message,
        );
        await get(this.path).then(
          (state) => this.#accept(state),
          () => {},
        );
      }
    });
    return this.#queue;
  }

  #accept(state) {
    const before = this.state;
    if (this.signal.aborted) return;
    if (state.id !== before.id) return this.onNewGame(state);
    // Replies and the stream race each other; showing the mines is the one change without an event.
    const isNewer = state.events > before.events || (state.mine_cells && !before.mine_cells);
    // Even with nothing new, it sets right a clock that stood still while the device slept.
    if (!isNewer && (state.events < before.events || isOver(before))) return;
    this.state = state;
    this.#receivedAt = performance.now();
    if (isNewer) this.onChange(before);
  }

  // A browser allows few connections to a host, so a hidden tab gives its own up. A race keeps
  // it: the stream is how the server knows that the player is still there.
  #tuneIn() {
    const isRacing = this.state.opponent && !isOver(this.state);
    const isWanted = !this.signal.aborted && (!document.hidden || isRacing);
    if (!isWanted) {
      this.#stream?.abort();
      this.#stream = null;
    } else if (!this.#stream) {
      this.#stream = new AbortController();
      follow(this.state.id, (state) => this.#accept(state), this.#stream.signal).catch((error) =>
        toast(error.status === 401 ? "this server does not know you; reload" : error.message),
      );
    }
  }
}
