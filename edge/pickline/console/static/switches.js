// The header: arming, the choice of recipe, and the line's alarms.
import { showAlarms } from "./shared/alarms.js";
import { request } from "./shared/connection.js";
import { $, button, make } from "./shared/dom.js";
import { save, showMessage } from "./shared/save.js";

const RETRY_MS = 500;
const NOT_DISARMED = "NOT disarmed: pickline does not answer. Use the stop button. This page keeps trying.";
const DISARM_SAVED = "The disarm is saved, and holds through a restart. The line has yet to confirm it.";

const post = (body, options) => request("switches", { method: "POST", body, ...options });

export class Switches {
  #status = null;
  #disarming = false;
  #awaitingConfirmation = false;
  #recipesOffered = null;

  constructor() {
    $("disarm").onclick = () => this.#disarm();
    $("arm").onclick = () => this.#offerArming();
    $("recipe").onclick = () => (this.#recipesOffered ? this.#closeChoices() : this.#offerRecipes());
    addEventListener("keydown", (event) => event.key === "Escape" && this.#closeChoices());
  }

  show(status) {
    this.#status = status;
    const [text, tone] = status.armed ? ["Armed", "good"] : ["Disarmed", "bad"];
    showState(status.ended ? "Ended" : text, status.ended ? "" : tone);
    showRecipe(status.recipe);
    $("recipe").disabled = status.ended;
    $("arm").disabled = status.armed || status.ended || this.#disarming;
    showAlarms("line", alarmsOf(status));
    if (this.#awaitingConfirmation && !status.armed) {
      this.#awaitingConfirmation = false;
      showMessage($("disarming"), "");
    }
    if (this.#recipesOffered && this.#recipesOffered !== recipesOf(status)) this.#offerRecipes();
  }

  showUnknown() {
    this.#status = null;
    showState("Unknown", "");
    showRecipe("?");
    $("recipe").disabled = true;
    $("arm").disabled = true;
    this.#closeChoices();
  }

  /** It is tried until it is on the disk, since a line that restarts may start armed. */
  async #disarm() {
    this.#closeChoices();
    if (this.#disarming) return;
    this.#disarming = true;
    $("arm").disabled = true;
    const saved = await save($("disarming"), async () => {
      while (!(await reachesTheLine(post({ armed: false }, { timeoutMs: 3000 })))) {
        showMessage($("disarming"), NOT_DISARMED, "bad");
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
      return DISARM_SAVED;
    });
    this.#disarming = false;
    this.#awaitingConfirmation = saved;
    if (this.#status && !this.#status.armed) this.show(this.#status);
  }

  #offerArming() {
    const arm = button("Yes, arm", () => this.#switch({ armed: true }), { className: "go" });
    this.#offer("Arm the pickers? They will start to move.", [arm]);
  }

  /** Buttons and not a list, in which an arrow key would switch the line. */
  #offerRecipes() {
    const choice = (name) => {
      const inUse = name === this.#status.recipe;
      return button(inUse ? `${name} (in use)` : name, () => this.#switch({ recipe: name }), { disabled: inUse });
    };
    this.#offer("Switch to the recipe", this.#status.recipes.map(choice));
    this.#recipesOffered = recipesOf(this.#status);
    $("recipe").ariaExpanded = "true";
  }

  #offer(question, buttons) {
    this.#closeChoices();
    showMessage($("switching"), "");
    $("choices").replaceChildren(
      question,
      ...buttons,
      button("Cancel", () => this.#closeChoices()),
    );
    $("choices").hidden = false;
  }

  #closeChoices() {
    this.#recipesOffered = null;
    $("recipe").ariaExpanded = "false";
    $("choices").hidden = true;
  }

  async #switch(body) {
    await save($("switching"), () => post(body, { resend: false }));
    this.#closeChoices();
  }
}

const recipesOf = (status) => JSON.stringify([status.recipe, status.recipes]);

function showState(text, tone) {
  $("arming").textContent = text;
  $("arming").className = `pill ${tone}`;
}

function showRecipe(name) {
  $("recipe").replaceChildren(make("span", { className: "wide-only" }, "Recipe: "), name);
}

/** False if no answer came. A refusal is thrown on. */
async function reachesTheLine(sent) {
  try {
    await sent;
    return true;
  } catch (error) {
    if (error.status === 0) return false;
    throw error;
  }
}

function alarmsOf(status) {
  if (status.ended) return [["Recording", "It has ended. Its figures and pictures stay until pickline is stopped."]];
  return Object.entries(status.alarms).map(([source, text]) => {
    const held = source === "arming" && text.startsWith(`Disarmed by ${status.held_by}`);
    const title = source[0].toUpperCase() + source.slice(1);
    return [title, held ? `Disarmed by ${status.held_by}. Press Arm to start the pickers again.` : text];
  });
}
