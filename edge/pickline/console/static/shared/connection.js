// The one connection to the server: it signs in when asked to, tries again for ever, and marks what it cannot refresh.
import { RequestError, apiUrl, exchange } from "./http.js";
import { signIn } from "./sign-in.js";
import { dropAlarm, markFresh, markStale } from "./stale.js";

const RETRY_MS = 1000;
const SILENT_MS = 4000;

/**
 * As `exchange`, but where the server wants the token it asks the operator, and then sends the request again.
 * `resend: false` is for a request that must not go out some time after its button was pressed.
 */
export async function request(path, { resend = true, ...options } = {}) {
  try {
    return await exchange(path, options);
  } catch (error) {
    if (error.status !== 401) throw error;
  }
  markStale(document.body);
  await signIn();
  if (!resend) throw new RequestError("You were signed out, so nothing was changed. Press again.", 401);
  return request(path, options);
}

/** Fetches a path again and again while the page is in view, and hands each answer to `show`. */
export class Poller {
  #options;
  #timer = null;
  #running = false;
  #latest = 0;

  /** `path` is a function, so that it can follow a control. `region` is the element that holds the data. */
  constructor({ path, show, everyMs, region = document.body, timeoutMs = SILENT_MS, as = "json" }) {
    this.#options = { path, show, everyMs, region, timeoutMs, as };
    document.addEventListener("visibilitychange", () => this.#running && this.start());
  }

  /** Also for when `path` has changed: the old data is dimmed until the new is there. */
  start() {
    this.#running = true;
    markStale(this.#options.region);
    return this.refresh();
  }

  stop() {
    this.#running = false;
    this.#supersede();
    dropAlarm(this.#options.region);
  }

  /** Fetches now. An answer to an earlier request is never shown after this. It does not throw. */
  async refresh() {
    const { path, show, everyMs, region, timeoutMs, as } = this.#options;
    const number = this.#supersede();
    if (!this.#running || document.hidden) return;
    let waitMs = everyMs;
    try {
      const content = await request(path(), { timeoutMs, as });
      if (number !== this.#latest) return;
      await show(content);
      if (number !== this.#latest) return;
      markFresh(region);
    } catch (error) {
      if (number !== this.#latest) return;
      markStale(region, reasonOf(error));
      waitMs = Math.min(everyMs, RETRY_MS);
    }
    this.#timer = setTimeout(() => this.refresh(), waitMs);
  }

  #supersede() {
    clearTimeout(this.#timer);
    this.#latest += 1;
    return this.#latest;
  }
}

/** Follows the server's events while the page is in view. A page that no one sees costs the line nothing. */
export class EventStream {
  #options;
  #source = null;
  #timer = null;
  #latest = 0;

  /**
   * `prepare` is awaited before each connection, since the server may have restarted with another config.
   * `take` gets each event, and returns true for one that shows the data to be current.
   * `onStale` is called when the data has stopped being current.
   */
  constructor({ path, prepare, take, onStale }) {
    this.#options = { path, prepare, take, onStale };
    document.addEventListener("visibilitychange", () => this.start());
  }

  start() {
    this.#drop(null, 0);
  }

  async #connect() {
    const number = this.#latest;
    if (document.hidden) return;
    try {
      await this.#options.prepare();
    } catch (error) {
      if (number === this.#latest) this.#drop(reasonOf(error), RETRY_MS);
      return;
    }
    if (number !== this.#latest) return;
    this.#source = new EventSource(apiUrl(this.#options.path));
    this.#source.onmessage = (message) => this.#take(JSON.parse(message.data));
    // The browser's own retries end at a proxy's first error page, and cannot sign in.
    this.#source.onerror = () => this.#drop("The connection to the line is lost.", RETRY_MS);
    this.#awaitNews();
  }

  #take(event) {
    if (!this.#options.take(event)) return;
    markFresh(document.body);
    this.#awaitNews();
  }

  #awaitNews() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#drop("The line does not answer.", 0), SILENT_MS);
  }

  #drop(reason, retryMs) {
    this.#latest += 1;
    this.#source?.close();
    clearTimeout(this.#timer);
    markStale(document.body, reason);
    this.#options.onStale();
    this.#timer = setTimeout(() => this.#connect(), retryMs);
  }
}

function reasonOf(error) {
  if (error instanceof RequestError) return error.message;
  reportError(error);
  return "This page cannot show what pickline sent. Reload it.";
}
