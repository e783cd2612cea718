"""What a labeller is told, in plain words and with the number of answers that it rests on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from labeling.desk import Desk, answer_of, is_swapped
from labeling.progress import CLEAR, FEWEST_FRESH_ANSWERS, FEWEST_MATCHES, Standing, chance_of, latest_standing
from labeling.store.records import PairRecord
from rayward_core.preferences import Clip

Place = Literal["left", "right"]
HISTORY_PAGE = 6


@dataclass(frozen=True)
class Progress:
    """How the training stands."""

    state: str
    env_steps: int
    total_steps: int
    is_trained: bool
    accuracy: float | None
    foreseen: int
    fresh: int
    notices: Sequence[str]
    verdict: Mapping[str, Any] | None = None
    preview: tuple[int, Clip] | None = None
    disputes: Mapping[str, float] = field(default_factory=dict)


def side_at(place: Place, pair_id: str, labeller: str) -> int:
    return int((place == "right") != is_swapped(pair_id, labeller))


def _question(pair: PairRecord, labeller: str) -> dict[str, Any]:
    """A check of progress looks like any other question, so that nobody answers it out of hope."""
    assert pair.clips
    question: dict[str, Any] = {"id": pair.id}
    for place in ("left", "right"):
        side = side_at(place, pair.id, labeller)
        question[place] = vars(pair.clips[side]) | {
            "url": f"api/clips/{pair.id}/{place}",
            "ended": pair.terminated[side],
        }
    return question


def state_for(labeller: str, desk: Desk, now: Progress, active: bool) -> dict[str, Any]:
    questions = [_question(pair, labeller) for pair in desk.questions_for(labeller, active)]
    done, (mine, latest) = desk.tally().answered, desk.history_of(labeller)
    preview = None
    if now.preview:
        step, clip = now.preview
        layout = {name: value for name, value in vars(clip).items() if name != "sheet"}
        preview = layout | {"url": f"api/preview?step={step}", "step": step}
    return {
        "labeller": labeller,
        "state": now.state,
        "questions": questions,
        "why_idle": None if questions else _why_idle(desk, now, active),
        "done": done,
        "left": max(0, desk.budget - done),
        "mine": mine,
        "latest_label": latest and latest.id,
        "latest_question": latest and latest.pair_id,
        "accuracy": now.accuracy,
        "foresight": _foresight(now.foreseen, now.fresh),
        "progress": _progress(latest_standing(desk.matches())),
        "behaviour": _behaviour(now),
        "env_steps": now.env_steps,
        "total_steps": now.total_steps,
        "notices": now.notices,
        "preview": preview,
        "verdict": now.verdict,
    }


def history_for(labeller: str, desk: Desk, disputes: Mapping[str, float], start: int) -> dict[str, Any]:
    """The labeller's answers: first those that the reward model disputes most, and then the newest."""
    labels = [label for label in desk.labels_of(labeller) if desk.ledger.pairs[label.pair_id].clips]
    labels.sort(key=lambda label: -disputes.get(label.id, 0))
    answers = [
        _question(desk.ledger.pairs[label.pair_id], labeller)
        | {"answer": answer_of(label), "disputed": label.id in disputes}
        for label in labels[start : start + HISTORY_PAGE]
    ]
    return {"answers": answers, "total": len(labels), "page": HISTORY_PAGE}


def _behaviour(now: Progress) -> str:
    if now.preview:
        return f"as of step {now.preview[0]:,}"
    return f"trained for {now.env_steps:,} steps, and not filmed yet" if now.is_trained else "not trained yet"


def _foresight(foreseen: int, fresh: int) -> str:
    if not fresh:
        return "Not tested yet."
    count = f"it foresaw {foreseen:,} of {fresh:,} answers"
    if chance_of(foreseen, fresh) <= CLEAR:
        return f"Yes, better than guessing: {count}."
    return f"{'Too early to tell' if fresh < FEWEST_FRESH_ANSWERS else 'No better than guessing so far'}: {count}."


def _progress(standing: Standing) -> str:
    if not standing.answers:
        return "Not known yet. A few later pairs will set it beside the agent that the run began with."
    count = f"beside the agent that the run began with, it was lately judged {standing}"
    if standing.chance <= CLEAR:
        return f"Yes: {count}."
    if standing.answers < FEWEST_MATCHES:
        return f"Too early to tell: {count}."
    return f"{'Perhaps' if standing.wins > standing.losses else 'Not so far'}: {count}."


def _why_idle(desk: Desk, now: Progress, active: bool) -> str:
    tally = desk.tally()
    if tally.answered >= desk.budget:
        return "That was the last one. Thank you!" + " The verdict is on its way." * (not now.verdict)
    if not active:
        return "Paused while you are away. Press any key or tap to go on."
    if tally.open:
        return "Other labellers have the remaining questions for now."
    if now.verdict:
        return "Training is stopped, and every queued question has its answer."
    if tally.answered + tally.second_opinions >= desk.budget:
        return "Your part is done, thank you! The remaining pairs wait for a second person's opinion."
    if not now.env_steps:
        return "The run is starting. The first clips are on their way."
    return "The agent is practising what it has learned. More clips are on their way."
