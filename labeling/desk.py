"""The question queue: who is shown which pair, and what becomes of their answers."""

import dataclasses
import hashlib
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, cast, get_args

from labeling.progress import Match
from labeling.settings import LabelingSettings
from labeling.stats import agreement_of
from labeling.store import records
from labeling.store.ledger import Ledger
from labeling.store.records import SIDES, PairRecord
from rayward_core.errors import BadInputError
from rayward_core.preferences import Choice, Comparison, Label, Pair, new_id

Answer = Literal["left", "right", "tie", "skip"]
HELD_AT_ONCE = 2
"""The pair on the screen, and the next one, preloading."""


@dataclass(frozen=True)
class Tally:
    answered: int = 0
    decisive: int = 0
    open: int = 0
    """Pairs that wait for their first answer."""
    changes: int = 0
    labellers: int = 0
    second_opinions: int = 0
    """Pairs that have one answer and wait for another. The budget keeps room for them."""
    open_twice: int = 0
    """Of the open pairs, those that will need a second answer."""
    last_correction: int = 0
    """The `changes` that there had been when an answer was last changed."""


def _digest(*words: str) -> bytes:
    return hashlib.sha256(repr(words).encode()).digest()


def _fraction(*words: str) -> float:
    """A draw from [0, 1) that is the same after a reload or a restart."""
    return int.from_bytes(_digest(*words)[:6]) / 2**48


def is_swapped(pair_id: str, labeller: str) -> bool:
    """Says whether this labeller sees the second segment on the left."""
    return _fraction("side", pair_id, labeller) < 0.5


def _choice_of(answer: Answer, pair_id: str, labeller: str) -> Choice:
    left, right = SIDES[::-1] if is_swapped(pair_id, labeller) else SIDES
    return cast(Choice, {"left": left, "right": right}.get(answer, answer))


def answer_of(label: Label) -> Answer:
    """The choice as its labeller saw it."""
    return next(
        answer for answer in get_args(Answer) if _choice_of(answer, label.pair_id, label.labeller) == label.choice
    )


class Desk:
    """Any thread may call it. Only leases live in memory alone, and losing them loses nothing."""

    def __init__(
        self, ledger: Ledger, settings: LabelingSettings, budget: int, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.ledger, self._settings, self._clock = ledger, settings, clock
        self.budget = budget
        """The answers wanted in all, with those that the run started with."""
        self.has_several_labellers = False
        """Without that no second opinion could ever come, so none is waited for."""
        self._lock = threading.RLock()
        self._last_correction = 0
        self._checks = [pair for pair in ledger.pairs.values() if pair.agents]
        self._answered_by: defaultdict[str, dict[str, Choice]] = defaultdict(dict)
        self._history: defaultdict[str, list[str]] = defaultdict(list)
        self._held: dict[str, list[str]] = {}
        self._last_seen: dict[str, float] = {}
        # Dicts as ordered sets, so that no request's cost grows with the labels stored.
        self._unanswered: dict[str, None] = {}
        self._wanting_second: dict[str, None] = {}
        for label in ledger.labels.values():
            self._note(label)
        for pair_id in ledger.pairs:
            self._requeue(pair_id)

    def _note(self, label: Label) -> None:
        self._answered_by[label.pair_id][label.labeller] = label.choice
        self._history[label.labeller].append(label.id)

    def _requeue(self, pair_id: str) -> None:
        self._unanswered.pop(pair_id, None)
        self._wanting_second.pop(pair_id, None)
        if self.ledger.pairs[pair_id].clips:
            answers = len(self._answered_by[pair_id])
            if answers == 0:
                self._unanswered[pair_id] = None
            elif answers == 1 and self._is_for_two(pair_id):
                self._wanting_second[pair_id] = None

    def _is_for_two(self, pair_id: str) -> bool:
        return not self.ledger.pairs[pair_id].agents and _fraction("overlap", pair_id) < self._settings.overlap

    def post(self, pairs: Sequence[Pair], labels: Sequence[Label] = ()) -> None:
        with self._lock:
            self.ledger.append(records.entries(pairs, labels))
            for label in labels:
                self._note(label)
            for pair in pairs:
                self._requeue(pair.id)
            self._checks += [self.ledger.pairs[pair.id] for pair in pairs if pair.agents]

    def checks(self) -> list[PairRecord]:
        """These are the pairs that set the agent beside an earlier one."""
        with self._lock:
            return list(self._checks)

    def matches(self) -> list[Match]:
        with self._lock:
            return [Match.of(pair, choice) for pair in self._checks for choice in self._answered_by[pair.id].values()]

    def agreement(self) -> tuple[float | None, int]:
        """Krippendorff's alpha, and the pairs that it rests on."""
        with self._lock:
            return agreement_of(self.ledger.labels.values())

    def tally(self) -> Tally:
        with self._lock:
            self._expire_leases()
            ledger, is_shared = self.ledger, self.has_several_labellers and self._settings.overlap > 0
            room = max(0, self.budget - len(ledger.labels))
            waiting = min(len(self._unanswered), room)
            return Tally(
                answered=len(ledger.labels),
                decisive=ledger.decisive,
                open=waiting,
                changes=len(ledger.changes),
                labellers=len(self._held),
                second_opinions=min(len(self._wanting_second), room - waiting) if is_shared else 0,
                open_twice=sum(map(self._is_for_two, self._unanswered)) if is_shared else 0,
                last_correction=self._last_correction,
            )

    def _expire_leases(self) -> None:
        cutoff = self._clock() - self._settings.lease_seconds
        self._held = {name: held for name, held in self._held.items() if self._last_seen[name] > cutoff}

    def questions_for(self, labeller: str, active: bool = True) -> list[PairRecord]:
        """The pairs that this labeller holds, topped up. They stay theirs while calls with `active` keep coming."""
        with self._lock:
            self._expire_leases()
            if active:
                self._last_seen[labeller] = self._clock()
                self._held.setdefault(labeller, [])
            held = self._held.get(labeller, [])
            held[:] = [pair_id for pair_id in held if self._is_open_to(labeller, pair_id)]
            if active:
                self._top_up(labeller, held)
            return [self.ledger.pairs[pair_id] for pair_id in held]

    def _is_open_to(self, labeller: str, pair_id: str) -> bool:
        queued = pair_id in self._unanswered or pair_id in self._wanting_second
        return queued and labeller not in self._answered_by[pair_id]

    def _top_up(self, labeller: str, held: list[str]) -> None:
        holders = Counter(pair_id for pair_ids in self._held.values() for pair_id in pair_ids)
        room = self.budget - len(self.ledger.labels) - holders.total()
        wanted = len(held) + min(room, HELD_AT_ONCE - len(held))
        for queue in (self._wanting_second, self._unanswered):
            for pair_id in queue:
                if len(held) >= wanted:
                    break
                if pair_id not in holders and self._is_open_to(labeller, pair_id):
                    held.append(pair_id)
        if not held:
            # Nobody should sit idle while another labeller has a question in reserve.
            spare = next((o for o in self._held.values() if len(o) > 1 and self._is_open_to(labeller, o[-1])), None)
            if spare:
                held.append(spare.pop())

    def answer(self, labeller: str, pair_id: str, answer: Answer, seconds: float, request_id: str) -> None:
        """Returns once the label is on disk. A repeat changes nothing; a late answer is kept, as all work is."""
        swapped, choice = is_swapped(pair_id, labeller), _choice_of(answer, pair_id, labeller)
        label_id = _digest(labeller, pair_id, request_id)[:16].hex()
        with self._lock:
            if pair_id not in self.ledger.pairs:
                raise BadInputError("there is no such question")
            earlier = self._answered_by[pair_id].get(labeller)
            if self.ledger.has_had(label_id) or earlier == choice:
                return
            if earlier:
                raise BadInputError("this link has answered that pair already, in another window")
            self.post([], [Label(pair_id, choice, labeller, swapped=swapped, seconds=seconds, id=label_id)])
            self._requeue(pair_id)
            for name, held in self._held.items():
                if pair_id in held and not self._is_open_to(name, pair_id):
                    held.remove(pair_id)

    def changes_since(self, position: int, until: int | None = None) -> tuple[int, list[Comparison], list[str]]:
        """The new position, and what the fitter has to add and to withdraw to get there."""
        with self._lock:
            changes = self.ledger.changes[position:until]
        return position + len(changes), *self.ledger.comparisons(changes)

    def history_of(self, labeller: str) -> tuple[int, Label | None]:
        """Returns how many of this labeller's labels stand, and the latest."""
        with self._lock:
            history = self._history[labeller]
            return len(history), self.ledger.labels[history[-1]] if history else None

    def labels_of(self, labeller: str) -> list[Label]:
        """These are the labeller's labels that stand, newest first."""
        with self._lock:
            return [self.ledger.labels[label_id] for label_id in reversed(self._history[labeller])]

    def correct(self, labeller: str, pair_id: str, answer: Answer) -> None:
        """Changes the labeller's own answer about that pair. A repeat changes nothing."""
        choice = _choice_of(answer, pair_id, labeller)
        with self._lock:
            earlier = next((label for label in self.labels_of(labeller) if label.pair_id == pair_id), None)
            if earlier is None:
                raise BadInputError("this link has no answer about that pair")
            if earlier.choice == choice:
                return
            changes: dict[str, Any] = {"id": new_id(), "time": time.time(), "corrects": earlier.corrects or earlier.id}
            self.ledger.replace(earlier.id, label := dataclasses.replace(earlier, choice=choice, **changes))
            history = self._history[labeller]
            history[history.index(earlier.id)], self._answered_by[pair_id][labeller] = label.id, choice
            self._last_correction = len(self.ledger.changes)

    def undo(self, labeller: str, label_id: str) -> None:
        """Withdraws one of the labeller's own labels and shows them its pair again. A repeat changes nothing."""
        with self._lock:
            label = self.ledger.labels.get(label_id)
            if label is None or label.labeller != labeller:
                return
            self.ledger.withdraw(label_id)
            self._history[labeller].remove(label_id)
            self._answered_by[label.pair_id].pop(labeller, None)
            self._requeue(label.pair_id)
            others = {
                name: [held for held in pair_ids if held != label.pair_id] for name, pair_ids in self._held.items()
            }
            self._held = others | {labeller: [label.pair_id, *others.get(labeller, [])][:HELD_AT_ONCE]}
            self._last_seen[labeller] = self._clock()
