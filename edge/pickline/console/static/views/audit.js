// The Audit view: one piece of a random sample at a time, and the purity that the answers give.
import { NO_PIECE, UNKNOWN, count, minute, words } from "../format.js";
import { Poller, request } from "../shared/connection.js";
import { $, button } from "../shared/dom.js";
import { apiUrl } from "../shared/http.js";
import { save } from "../shared/save.js";
import { showKeyed, showPurity } from "../widgets.js";

const REFRESH_MS = 5000;
const DRAWING_MS = 60000;
const OTHER_ANSWERS = new Map([
  [UNKNOWN, "another material"],
  [NO_PIECE, words(NO_PIECE)],
  ["?", "cannot tell"],
]);

const shownAnswer = (answer) => OTHER_ANSWERS.get(answer) ?? answer;

export class AuditView {
  #audit = null;
  #poller = new Poller({
    path: () => "audit",
    show: (content) => this.#show(content),
    everyMs: REFRESH_MS,
    region: $("audit"),
  });

  constructor() {
    $("undo-answer").onclick = () => this.#answer(this.#audit.last, null);
    $("drawing").onsubmit = (event) => {
      event.preventDefault();
      const { hours, per_bin } = event.target.elements;
      save(event.target, () => this.#draw({ hours: Number(hours.value), per_bin: Number(per_bin.value) }));
    };
  }

  open() {
    this.#poller.start();
  }

  close() {
    this.#poller.stop();
  }

  async #draw(body) {
    await request("audit", { method: "POST", body, timeoutMs: DRAWING_MS });
    await this.#poller.refresh();
  }

  #answer(sample, answer) {
    return save($("question"), async () => {
      try {
        await request(`audit/${sample}`, { method: "PUT", body: { answer } });
      } finally {
        await this.#poller.refresh();
        // The next tap must be about the next picture.
        await $("sample")
          .decode()
          .catch(() => {});
      }
    });
  }

  /** Neither the line's name for the piece nor its bin is shown, as they would sway the answer. */
  #show({ audit, materials }) {
    this.#audit = audit;
    $("question").hidden = !audit;
    $("audit-result").hidden = !audit;
    if (!audit) return;
    const isDone = audit.next === null;
    const task = isDone ? "The audit is complete" : "What is the piece in the middle?";
    const span = `${minute(audit.start)} to ${minute(audit.end)}`;
    $("audit-progress").textContent = `${task} · ${count(audit.answered)} of ${count(audit.size)} answered · ${span}`;
    $("sample").hidden = isDone;
    $("answers").hidden = isDone;
    if (!isDone) showPicture(apiUrl(`audit/${audit.next}.jpg`));
    const build = (answer) => button(shownAnswer(answer), () => this.#answer(this.#audit.next, answer));
    showKeyed($("answers"), [...materials, ...OTHER_ANSWERS.keys()], (answer) => answer, build);
    $("undo-answer").hidden = audit.last === null;
    $("undo-answer").textContent = `Undo "${shownAnswer(audit.last_answer)}"`;
    showPurity($("audit-purity"), audit.purity, "No piece has been answered for yet.");
  }
}

function showPicture(url) {
  const image = $("sample");
  const hasFailed = image.complete && !image.naturalWidth;
  if (image.getAttribute("src") !== url || hasFailed) image.src = url;
}
