// A labeller's earlier answers, which they can change.

import { Refusal, call, element } from "./api.js";
import { Player, loadPair } from "./player.js";

let start = 0;
let page = 0;
let players = [];

function clear() {
  players.forEach((player) => player.close());
  players = [];
  element("history-list").replaceChildren();
}

function itemFor(question) {
  const item = element("history-item").content.firstElementChild.cloneNode(true);
  const [note, buttons] = [item.querySelector("p"), item.querySelectorAll("[data-change]")];
  const mark = (answer) => buttons.forEach((button) => (button.ariaPressed = button.dataset.change === answer));
  const player = new Player([...item.querySelectorAll("figure")]);
  players.push(player);
  loadPair(question).then((pair) => player.play(pair), () => (note.textContent = "These clips could not be loaded."));
  item.dataset.question = question.id;
  item.classList.toggle("disputed", question.disputed);
  note.textContent = question.disputed ? "The reward model disputes this answer." : "";
  mark(question.answer);
  buttons.forEach((button) => (button.onclick = async () => {
    try {
      await call("api/corrections", { question: question.id, answer: button.dataset.change });
      mark(button.dataset.change);
      item.classList.remove("disputed");
      note.textContent = "Saved.";
    } catch (error) {
      note.textContent = `${error instanceof Refusal ? "Not saved" : "Not confirmed, so press again"}: ${error.message}.`;
    }
  }));
  return item;
}

async function show(from) {
  try {
    const history = await call(`api/history?start=${from}`);
    [start, page] = [from, history.page];
    clear();
    element("history-list").append(...history.answers.map(itemFor));
    element("history-place").textContent = `${start + 1}–${start + history.answers.length} of ${history.total}`;
    element("history-back").disabled = !start;
    element("history-forward").disabled = start + page >= history.total;
  } catch (error) {
    element("history-place").textContent = `Can’t be shown: ${error.message}.`;
  }
}

element("open-history").onclick = () => {
  element("history").showModal();
  show(0);
};
element("history").onclose = clear;
element("history-back").onclick = () => show(start - page);
element("history-forward").onclick = () => show(start + page);
