"""Adding a set of labels to a store that may have some of them already, perhaps with other answers."""

import dataclasses
from dataclasses import dataclass

from labeling.archive import LabelSet
from labeling.store import records
from labeling.store.ledger import Ledger
from rayward_core.errors import BadInputError
from rayward_core.preferences import Label, Pair, new_id


@dataclass(frozen=True)
class Merged:
    new: int
    changed: int
    withdrawn: int
    """Labels that their labeller has taken back here. They stay withdrawn."""

    def __str__(self) -> str:
        others = {"changed": self.changed, "left out, having been undone here": self.withdrawn}
        return ", ".join(
            [f"{self.new:,} new labels", *(f"{count:,} {word}" for word, count in others.items() if count)]
        )


def first_id(label: Label) -> str:
    return label.corrects or label.id


def merge(ledger: Ledger, incoming: LabelSet) -> Merged:
    """Stores all or nothing. A changed answer withdraws the earlier one, which stays in the log."""
    known = {first_id(change): change for change in ledger.changes if isinstance(change, Label)}
    new, corrections, undos, withdrawn = [], [], [], 0
    for label in incoming.labels:
        earlier = known.get(first_id(label))
        if earlier is None:
            new.append(label)
        elif earlier.pair_id != label.pair_id:
            raise BadInputError(f"the label {label.id} is here already, about another pair; give it another id")
        elif earlier.id not in ledger.labels:
            withdrawn += 1
        elif (earlier.choice, earlier.labeller) != (label.choice, label.labeller):
            undos.append(records.withdrawal(earlier.id))
            corrections.append(dataclasses.replace(label, id=new_id(), corrects=first_id(label)))

    def checked(pair: Pair) -> Pair:
        if ledger.holds_other(pair):
            raise BadInputError(f"the pair {pair.id} is here already, with other segments; give it another id")
        return pair

    ledger.append([*undos, *records.entries(map(checked, incoming.pairs), [*new, *corrections])])
    return Merged(len(new), len(corrections), withdrawn)
