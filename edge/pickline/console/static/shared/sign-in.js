// Asks for the token.
import { make } from "./dom.js";
import { exchange } from "./http.js";

let pending = null;

/** Resolves when the browser has a session. All who call meanwhile share one dialog. */
export function signIn() {
  pending ??= askForToken().finally(() => {
    pending = null;
  });
  return pending;
}

function askForToken() {
  const token = make("input", { type: "password", autocomplete: "current-password", required: true });
  const refusal = make("p", { className: "message bad" });
  const form = make(
    "form",
    {},
    make("h2", {}, "Sign in"),
    make("label", {}, "The token", token),
    make("button", { className: "go" }, "Open"),
    refusal,
  );
  const dialog = make("dialog", {}, form);
  document.body.append(dialog);
  dialog.showModal();
  // The page is of no use without a session, so Escape does not close the dialog.
  dialog.onclose = () => dialog.isConnected && dialog.showModal();

  return new Promise((resolve) => {
    form.onsubmit = async (event) => {
      event.preventDefault();
      try {
        await exchange("session", { method: "POST", body: { token: token.value } });
        dialog.remove();
        resolve();
      } catch (error) {
        refusal.textContent = error.status ? error.message : "pickline does not answer. Try again.";
      }
    };
  });
}
