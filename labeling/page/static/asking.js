// The pair on the screen. The next one shows at once, while its predecessor's answer is saved.

import { element } from "./api.js";
import { Player, loadPair } from "./player.js";

const UNSEEN_MS = 350; // No answer this soon after a pair appears can be about that pair.
const RELOAD_MS = 1000;
const ANSWER_KEYS = { ArrowLeft: "left", ArrowRight: "right", ArrowUp: "tie", ArrowDown: "skip" };
const UNLOADABLE = "These clips could not be loaded. The page keeps trying, and “Can’t tell” passes them over.";

export class Asking {
  #session;
  #shown = null; // The question on the screen, since when, and whether its clips are missing.
  #clips = new Map(); // By question: the loaded `pair`, and when its loading last `failedAt`.
  #buttons = document.querySelectorAll("[data-answer]");
  #player = new Player([element("left"), element("right")], (frame, last) => {
    Object.assign(element("scrub"), { max: last, value: frame });
  });

  constructor(session) {
    this.#session = session;
    this.#buttons.forEach((button) => (button.onclick = () => this.#answer(button.dataset.answer)));
    element("undo").onclick = () => session.undo();
    element("pause").onclick = () => this.#pause(!this.#player.paused);
    element("back").onclick = () => this.#seek(this.#player.frame - 1);
    element("forward").onclick = () => this.#seek(this.#player.frame + 1);
    element("scrub").oninput = (event) => this.#seek(Number(event.target.value));
    element("speed").onchange = (event) => (this.#player.speed = Number(event.target.value));
    addEventListener("keydown", (event) => this.#press(event));
  }

  #press(event) {
    if (element("asking").hidden || document.querySelector("dialog[open]")) return;
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const control = event.target.closest("input, select");
    if (key === "Escape") control?.blur();
    if (event.repeat && key === "Enter") event.preventDefault();
    // The scrubber and the speed menu have their own use for the arrows.
    if ((control && key in ANSWER_KEYS) || event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z")) return;
    const step = { ",": "back", ".": "forward" }[key];
    const once = key in ANSWER_KEYS ? () => this.#answer(ANSWER_KEYS[key])
      : key === " " ? () => element("pause").click()
      : key === "z" || key === "Backspace" ? () => element("undo").click()
      : null;
    if (step || once) event.preventDefault();
    if (step) element(step).click();
    if (!event.repeat) once?.();
  }

  #mayAnswer(choice) {
    const shown = this.#shown;
    return Boolean(shown) && performance.now() - shown.since >= UNSEEN_MS && (!shown.isMissing || choice === "skip");
  }

  #answer(choice) {
    if (this.#mayAnswer(choice)) this.#session.answer(this.#shown.id, choice, (performance.now() - this.#shown.since) / 1000);
  }

  #pause(paused) {
    this.#player.paused = paused;
    element("pause").textContent = paused ? "Play" : "Pause";
  }

  #seek(frame) {
    this.#pause(true);
    this.#player.seek(Math.max(0, frame));
  }

  #preload(questions) {
    for (const [id, { pair }] of this.#clips) {
      if (questions.some((question) => question.id === id)) continue;
      this.#clips.delete(id);
      pair?.forEach((clip) => clip.sheet.close());
    }
    for (const question of questions) {
      const entry = this.#clips.get(question.id) ?? { failedAt: -Infinity };
      this.#clips.set(question.id, entry);
      if (entry.pair || entry.isLoading || performance.now() - entry.failedAt < RELOAD_MS) continue;
      entry.isLoading = true;
      loadPair(question)
        .then((pair) => (entry.pair = pair), () => (entry.failedAt = performance.now()))
        .then(() => {
          entry.isLoading = false;
          this.render();
        });
    }
  }

  render() {
    const { state, questions, lostAt } = this.#session;
    const next = !element("asking").hidden && questions[0];
    const { pair, failedAt } = (next && this.#clips.get(next.id)) || {};
    const isMissing = !pair && failedAt > 0 && !lostAt;
    if (!pair) this.#player.play([]);
    if (!pair && !isMissing) {
      this.#shown = null;
    } else if (this.#shown?.id !== next.id || this.#shown.isMissing !== isMissing) {
      this.#shown = { id: next.id, since: performance.now(), isMissing };
      document.activeElement.closest("#scrub, #speed")?.blur();
      this.#pause(false);
      this.#player.play(pair ?? []);
      setTimeout(() => this.render(), UNSEEN_MS + 5);
    }
    this.#preload(state.questions);
    element("stage").dataset.question = this.#mayAnswer("tie") ? this.#shown.id : "";
    element("idle").hidden = Boolean(pair);
    element("idle").textContent = isMissing ? UNLOADABLE : lostAt ? "Waiting for the run." : state.why_idle ?? "Loading…";
    for (const button of this.#buttons) {
      button.ariaDisabled = !this.#mayAnswer(button.dataset.answer);
      button.classList.toggle("idle", !pair && button.ariaDisabled === "true");
    }
    element("undo").disabled = !state.latest_label && !this.#session.isSaving && !this.#session.problem;
  }
}
