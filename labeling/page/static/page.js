// The next pair shows at once, while its predecessor's answer is saved. If saving fails, that pair comes back.

import { Player, loadClip } from "./player.js";

const POLL_MS = { asking: 2000, idle: 300 };
const AWAY_MS = 120_000;
const RETRIES = 3;
const ANSWER_KEYS = { ArrowLeft: "left", ArrowRight: "right", ArrowUp: "tie", ArrowDown: "skip" };

const element = (id) => document.getElementById(id);
const answerButtons = document.querySelectorAll("[data-answer]");
const pairPlayer = new Player([element("left"), element("right")], (frame, last) => {
  element("scrub").max = last;
  element("scrub").value = frame;
});
const previewPlayer = new Player([element("preview")]);

let state = null;
let shown = null; // The question on the screen, and since when.
let previewUrl = null;
let lastInput = performance.now();
let requests = Promise.resolve();
const saving = new Set();
const clips = new Map(); // By question: null while they load.
const problems = { saving: "", reaching: "" };

class Refusal extends Error {}

async function call(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  for (let attempt = 1; ; attempt++) {
    try {
      const reply = await fetch(path, { signal: AbortSignal.timeout(10_000), ...(body && post) });
      if (!reply.ok) throw new Refusal((await reply.json()).detail);
      return await reply.json();
    } catch (error) {
      if (error instanceof Refusal) throw error;
      if (attempt === RETRIES) throw new Error("the run does not answer");
      await new Promise((resolve) => setTimeout(resolve, 300 * attempt));
    }
  }
}

// One request at a time, so that an older state never replaces a newer one.
function inTurn(work) {
  requests = requests.then(work).then(render);
  return requests;
}

function answer(choice) {
  if (!shown) return;
  const question = shown.id;
  const seconds = (performance.now() - shown.since) / 1000;
  const request_id = crypto.getRandomValues(new Uint32Array(4)).join("-");
  saving.add(question);
  render();
  inTurn(async () => {
    try {
      state = await call("api/answers", { question, answer: choice, seconds, request_id });
      problems.saving = "";
    } catch (error) {
      problems.saving = `Your label was not saved: ${error.message}.`;
    }
    saving.delete(question);
  });
}

function undo() {
  inTurn(async () => {
    try {
      if (state?.latest_label) state = await call("api/undo", { label: state.latest_label });
    } catch (error) {
      problems.saving = `The undo was not saved: ${error.message}.`;
    }
  });
}

const isActive = () => !document.hidden && performance.now() - lastInput < AWAY_MS;

async function poll() {
  await inTurn(async () => {
    try {
      state = await call(`api/state?active=${isActive()}`);
      problems.reaching = "";
    } catch (error) {
      const over = !(error instanceof Refusal) && state?.left === 0;
      problems.reaching = over ? "" : `No connection: ${error.message}. It may have ended; saved labels are safe.`;
    }
  });
  setTimeout(poll, state?.questions.length > 1 || !isActive() ? POLL_MS.asking : POLL_MS.idle);
}

function preload(questions) {
  for (const [id, loaded] of clips) {
    if (questions.some((question) => question.id === id)) continue;
    clips.delete(id);
    loaded?.forEach((clip) => clip.sheet.close());
  }
  for (const { id, left, right } of questions.filter((question) => !clips.has(question.id))) {
    clips.set(id, null);
    Promise.all([loadClip(left), loadClip(right)]).then(
      (loaded) => clips.has(id) && clips.set(id, loaded) && render(),
      () => clips.delete(id),
    );
  }
}

function renderQuestion() {
  const next = state.questions.find((question) => !saving.has(question.id));
  const ready = next && clips.get(next.id);
  if (!ready) {
    shown = null;
    pairPlayer.play([]);
  } else if (shown?.id !== next.id) {
    shown = { id: next.id, since: performance.now() };
    setPaused(false);
    pairPlayer.play(ready);
  }
  preload(state.questions);
  element("stage").dataset.question = shown?.id ?? "";
  element("idle").hidden = Boolean(shown);
  element("idle").textContent = state.why_idle ?? "Loading…";
  answerButtons.forEach((button) => (button.disabled = !shown));
  element("undo").disabled = !state.latest_label && !saving.size;
}

function renderProgress() {
  const { done, left, accuracy, preview } = state;
  element("instructions").textContent = state.instructions;
  Object.assign(element("progress"), { max: Math.max(1, done + left), value: done });
  element("count").textContent = `${done} done, ${left} left`;
  element("steps").textContent = `${state.env_steps.toLocaleString()} of ${state.total_steps.toLocaleString()} steps`;
  element("accuracy").textContent = accuracy === null ? "not yet" : `${Math.round(100 * accuracy)}% right`;
  element("you").textContent = `${state.labeller}, ${state.mine} labelled`;
  element("notices").textContent = state.notices.join(" ");
  if (preview && preview.url !== previewUrl) {
    previewUrl = preview.url;
    loadClip(preview).then(
      (clip) => {
        previewPlayer.play([clip]);
        element("preview").hidden = false;
        element("behaviour").textContent = `as of step ${preview.step.toLocaleString()}`;
      },
      () => (previewUrl = null),
    );
  }
}

function render() {
  const problem = problems.saving || problems.reaching;
  Object.assign(element("problem"), { textContent: problem, hidden: !problem });
  if (!state) return;
  renderQuestion();
  renderProgress();
}

function setPaused(paused) {
  pairPlayer.paused = paused;
  element("pause").textContent = paused ? "Play" : "Pause";
}

addEventListener("keydown", (event) => {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const action = key in ANSWER_KEYS ? () => answer(ANSWER_KEYS[key])
    : key === " " ? () => setPaused(!pairPlayer.paused)
    : key === "z" || key === "Backspace" ? undo
    : null;
  if (!action || event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z")) return;
  event.preventDefault();
  // A key that is held down must not answer pairs that nobody has seen.
  if (!event.repeat) action();
});
for (const type of ["keydown", "pointerdown", "pointermove"]) addEventListener(type, () => (lastInput = performance.now()));
addEventListener("beforeunload", (event) => saving.size && event.preventDefault());

// The second click of a double click would answer the next pair.
answerButtons.forEach((button) => (button.onclick = (event) => {
  if (shown && (event.detail < 2 || performance.now() - shown.since > 400)) answer(button.dataset.answer);
}));
element("undo").onclick = undo;
element("pause").onclick = () => setPaused(!pairPlayer.paused);
element("speed").onchange = (event) => (pairPlayer.speed = Number(event.target.value));
element("scrub").oninput = (event) => {
  setPaused(true);
  pairPlayer.seek(Number(event.target.value));
};

poll();
