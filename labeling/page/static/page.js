// Keeps in touch with the run, and shows how it stands and how it has ended.

import { call, element } from "./api.js";
import { Asking } from "./asking.js";
import "./history.js";
import { Player, loadClip } from "./player.js";
import { Session } from "./session.js";

const POLL_MS = { asking: 1500, idle: 300 };
const AWAY_MS = { asking: 120_000, ended: 60_000 };
const GRACE_MS = 3000; // A run that is handed from one process to the next is silent for a moment.
const VERDICTS = { good: "It worked", doubtful: "It is not clear that it worked", failed: "It did not work" };

const session = new Session(render);
const asking = new Asking(session);
const previews = [new Player([element("preview")]), new Player([element("final")])];
let previewUrl = null;
let lastInput = performance.now();
let isResuming = false;

function show(id, text) {
  Object.assign(element(id), { textContent: text, hidden: !text });
}

function withText(tag, textContent) {
  return Object.assign(document.createElement(tag), { textContent });
}

// Replacing what has not changed would drop the selection of someone who is copying a command.
function fill(id, children) {
  if (element(id).textContent !== children.map((child) => child.textContent).join("")) element(id).replaceChildren(...children);
}

function renderStanding(state) {
  const { done, left, preview } = state;
  element("instructions").textContent = state.instructions;
  element("edit").hidden = !state.owner;
  show("hint", state.hint);
  Object.assign(element("progress"), { max: Math.max(1, done + left), value: done });
  element("count").textContent = `${done} done, ${left} left`;
  element("open-history").disabled = !state.mine || Boolean(session.lostAt);
  element("improving").textContent = state.progress;
  element("accuracy").textContent = state.foresight;
  element("behaviour").textContent = state.behaviour;
  element("steps").textContent = `${state.env_steps.toLocaleString()} of ${state.total_steps.toLocaleString()} steps`;
  element("you").textContent = `${state.labeller}, ${state.mine} labelled`;
  show("notices", state.notices.join(" "));
  if (preview && preview.url !== previewUrl) {
    previewUrl = preview.url;
    loadClip(preview).then(
      (clip) => {
        previews.forEach((player) => player.play([clip]));
        element("preview").hidden = element("final").hidden = false;
      },
      () => (previewUrl = null),
    );
  }
}

function renderEnding({ state, verdict, owner }) {
  element("verdict").textContent = state === "stopped" ? "Training is stopped" : VERDICTS[verdict.level];
  element("verdict").className = verdict.level;
  fill("reasons", verdict.reasons.map((reason) => withText("li", reason)));
  const commands = Object.entries(owner?.commands ?? {});
  fill("commands", commands.flatMap(([purpose, command]) => [withText("dt", purpose), withText("dd", command)]));
  const more = !session.lostAt && owner?.more_labels;
  show("keep-teaching", more ? `Keep teaching: ${more} more answers` : "");
}

function render() {
  const { state, lostAt } = session;
  const isLost = lostAt && performance.now() - lostAt > GRACE_MS && !state?.verdict;
  const lost = "No connection to the run. Saved labels are safe, and this page goes on by itself once the run is back.";
  show("problem", session.problem || (isLost ? lost : ""));
  if (!state) return;
  isResuming &&= Boolean(state.verdict);
  const hasEnded = Boolean(state.verdict) && (!state.questions.length || Boolean(lostAt));
  const waiting = hasEnded && lostAt && state.state !== "finished" ? "This page goes on by itself once the run is resumed." : "";
  show("news", isResuming ? "The run is starting again." : waiting);
  element("asking").hidden = element("standing").hidden = hasEnded;
  element("ending").hidden = !hasEnded;
  asking.render();
  renderStanding(state);
  if (hasEnded) renderEnding(state);
}

async function poll() {
  const active = !document.hidden && performance.now() - lastInput < AWAY_MS[session.state?.verdict ? "ended" : "asking"];
  await session.refresh(active);
  const { state, lostAt } = session;
  if (active && !lostAt && state.owner?.more_labels) call("api/stay", {}).catch(() => {});
  setTimeout(poll, (state?.questions.length > 1 && !lostAt) || !active ? POLL_MS.asking : POLL_MS.idle);
}

element("keep-teaching").onclick = async () => {
  const labels = session.state.owner.more_labels;
  isResuming = true;
  render();
  await call("api/keep-teaching", { labels }).catch(() => (isResuming = false));
};

const editor = element("editor").querySelector("form");
element("edit").onclick = () => {
  editor.text.value = session.state.instructions;
  editor.querySelector("p").textContent = "";
  element("editor").showModal();
};
editor.cancel.onclick = () => element("editor").close();
editor.onsubmit = async (event) => {
  event.preventDefault();
  try {
    await call("api/instructions", { text: editor.text.value });
    await session.refresh(true);
    element("editor").close();
  } catch (error) {
    editor.querySelector("p").textContent = `Not saved: ${error.message}.`;
  }
};

for (const type of ["keydown", "pointerdown", "pointermove"]) addEventListener(type, () => (lastInput = performance.now()));
addEventListener("beforeunload", (event) => session.isSaving && event.preventDefault());

poll();
