// The one way to save: one request at a time, and a message beside the controls that stays until the next try.
import { button, make } from "./dom.js";
import { RequestError } from "./http.js";

// The controls stay off this long at least, as the second tap of a double tap would meet what comes next.
const DOUBLE_TAP_MS = 300;

/**
 * Runs `action` with the controls in `place` switched off, and tells whether it succeeded. It does not throw.
 * A text or an element that `action` returns is shown as its success. `onRefused` gets the RequestError of a failure.
 */
export async function save(place, action, { onRefused } = {}) {
  if (place.ariaBusy === "true") return false;
  const release = holdControls(place);
  const doubleTapOver = new Promise((resolve) => setTimeout(resolve, DOUBLE_TAP_MS));
  showMessage(place, "Waiting for pickline…");
  try {
    const result = await action();
    showMessage(place, typeof result === "string" || result instanceof Node ? result : "", "good");
    return true;
  } catch (error) {
    showFailure(place, error);
    onRefused?.(error);
    return false;
  } finally {
    await doubleTapOver;
    release();
  }
}

/** Replaces the text in the `.message` that is a child of `place`. It makes one if there is none. */
export function showMessage(place, text, tone = "") {
  const message = place.querySelector(":scope > .message") ?? place.appendChild(make("div", { role: "status" }));
  message.className = `message ${tone}`;
  message.replaceChildren(...(text ? [text] : []));
  return message;
}

function holdControls(place) {
  const focused = place.contains(document.activeElement) ? document.activeElement : null;
  const controls = [...place.querySelectorAll(":is(button, input, select, textarea):enabled")];
  place.ariaBusy = "true";
  for (const control of controls) control.disabled = true;
  return () => {
    place.ariaBusy = "false";
    for (const control of controls) control.disabled = false;
    if (document.activeElement === document.body) focused?.focus({ preventScroll: true });
  };
}

function showFailure(place, error) {
  if (!(error instanceof RequestError)) reportError(error);
  const text = error instanceof RequestError ? error.message : "This page has failed. Reload it, and try again.";
  const message = showMessage(place, text, "bad");
  if (error.content?.paste) message.append(linesToPaste(error.content.paste));
}

function linesToPaste(text) {
  const rows = text.split("\n").length;
  const lines = make("textarea", { value: text, readOnly: true, rows, "aria-label": "Lines to paste" });
  // navigator.clipboard exists only over HTTPS.
  const copy = () => {
    lines.select();
    document.execCommand("copy");
  };
  return make("div", { className: "paste" }, lines, button("Copy", copy));
}
