// One HTTP exchange with the server, with every failure put in an operator's words.

const NO_ANSWER = "pickline does not answer.";
const MAYBE_SAVED = "pickline did not answer, so this may not have been saved. Check, and try again.";
// A proxy answers with one of these, and no JSON, while the server behind it is away.
const PROXY_STATUSES = [502, 503, 504];

/** A request that failed. `status` is 0 if no answer came. `content` is the server's JSON, if it sent any. */
export class RequestError extends Error {
  constructor(message, status = 0, content = null) {
    super(message);
    this.status = status;
    this.content = content;
  }
}

/** The path is relative, so that a proxy may serve the page under any prefix. */
export const apiUrl = (path) => `api/${path}`;

/**
 * Gives the answer's JSON. With `as: "file"` it gives its `blob` and its `name`, and with `as: "json+headers"` its
 * `content` and its `headers`. Throws a RequestError.
 */
export async function exchange(path, { method = "GET", body, timeoutMs = 8000, as = "json" } = {}) {
  const silence = method === "GET" ? NO_ANSWER : MAYBE_SAVED;
  let response;
  let text;
  try {
    response = await fetch(apiUrl(path), {
      method,
      headers: { "Content-Type": "application/json" },
      body: method === "GET" ? undefined : JSON.stringify(body ?? {}),
      signal: AbortSignal.timeout(timeoutMs),
    });
    if (response.ok && as === "file") return { blob: await response.blob(), name: fileName(response) };
    text = await response.text();
  } catch {
    throw new RequestError(silence);
  }
  const content = parsed(text);
  if (response.ok) return as === "json+headers" ? { content, headers: response.headers } : content;
  if (typeof content?.detail === "string") throw new RequestError(content.detail, response.status, content);
  if (PROXY_STATUSES.includes(response.status)) throw new RequestError(silence);
  throw new RequestError("pickline could not do that. Its log says why.", response.status);
}

function fileName(response) {
  const [, name] = response.headers.get("Content-Disposition")?.split("UTF-8''") ?? [];
  return decodeURIComponent(name ?? "");
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}
