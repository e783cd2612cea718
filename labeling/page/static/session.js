// The labeller's standing with the run. Answers and undos wait in an outbox until it is known what became of them.

import { Refusal, call } from "./api.js";

const REFUSAL_MS = 8000;

export class Session {
  state = null;
  lostAt = null; // Since when the run has not answered.
  #outbox = [];
  #unsaved = null; // The latest answer or undo, if it has failed: its message, its question, and when.
  #turn = Promise.resolve();
  #onChange;

  constructor(onChange) {
    this.#onChange = onChange;
  }

  get questions() {
    return this.state.questions.filter(({ id }) => !this.#outbox.some((item) => item.question === id));
  }

  get isSaving() {
    return this.#outbox.length > 0;
  }

  // A failure is shown while its pair waits to be answered again, and otherwise for long enough to be read.
  get problem() {
    if (this.isSaving && this.lostAt) return "Your last answer is not confirmed yet. It is sent again until it is.";
    const { message, question, at } = this.#unsaved ?? {};
    const waits = this.state?.questions.some(({ id }) => id === question);
    return message && (waits || performance.now() - at < REFUSAL_MS) ? message : "";
  }

  answer(question, answer, seconds) {
    const request_id = crypto.getRandomValues(new Uint32Array(4)).join("-");
    this.#send({ question, answer, seconds, request_id });
  }

  undo() {
    this.#send({ undo: true });
  }

  #send(item) {
    this.#outbox.push(item);
    this.#onChange();
    this.#inTurn(() => this.#flush());
  }

  refresh(active) {
    return this.#inTurn(async () => {
      await this.#flush();
      this.state = await call(`api/state?active=${active}`);
      this.lostAt = null;
      // An answer that was taken for lost may have been only slow.
      if (this.#unsaved?.question === this.state.latest_question && this.#unsaved.isGuess) this.#unsaved = null;
    });
  }

  // One request at a time, so that an older state never replaces a newer one.
  #inTurn(work) {
    this.#turn = this.#turn.then(work).catch(() => (this.lostAt ??= performance.now())).then(this.#onChange);
    return this.#turn;
  }

  async #flush() {
    while (this.#outbox.length) {
      const [item] = this.#outbox;
      await (item.undo ? this.#takeBack(item) : this.#save(item));
      this.#outbox.shift();
    }
  }

  async #save(item) {
    try {
      this.state = await call("api/answers", item);
      this.#unsaved = null;
    } catch (error) {
      const isGuess = !(error instanceof Refusal);
      // It may be only the reply that was lost. If the run can't be asked, this throws, and the answer stays.
      if (isGuess) this.state = await call("api/state");
      const arrived = isGuess && this.state.latest_question === item.question;
      const message = `Your label was not saved: ${error.message}.`;
      this.#unsaved = arrived ? null : { message, question: item.question, at: performance.now(), isGuess };
    }
  }

  async #takeBack(item) {
    // After a failed answer there is nothing to take back: its pair is on the screen again.
    item.label ??= this.#unsaved?.question ? "" : this.state?.latest_label;
    this.#unsaved = null;
    try {
      if (item.label) this.state = await call("api/undo", { label: item.label });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.#unsaved = { message: `The undo was not saved: ${error.message}.`, at: performance.now() };
    }
  }
}
