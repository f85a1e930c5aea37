// Asks for the token where one is needed, and shows what a page has left unhandled.
import { api, make, notice } from "./parts.js";

addEventListener("unhandledrejection", (event) => notice(event.reason.message));

export async function signedIn(path) {
  try {
    return await api(path);
  } catch (error) {
    if (error.status !== 401) throw error;
  }
  const token = make("input", { type: "password", autocomplete: "current-password", required: true }), refusal = make("p");
  const form = make("form", {}, make("label", {}, "The token ", token), " ", make("button", { className: "go" }, "Open"), refusal);
  const dialog = document.body.appendChild(make("dialog", { oncancel: (event) => event.preventDefault() }, form));
  dialog.showModal();
  await new Promise((done) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      api("session", "POST", { token: token.value }).then(done, (error) => { refusal.textContent = error.message; });
    };
  });
  dialog.remove();
  return api(path);
}
