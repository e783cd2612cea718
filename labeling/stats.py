"""How much each labeller did, how, and how well they agree."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, get_args

from rayward_core.preferences import Choice, Label


def krippendorff_alpha(units: Sequence[Sequence[str]]) -> float | None:
    """Answers are nominal, and each unit has two or more. It is None where nothing varies, being undefined."""
    totals = Counter(answer for unit in units for answer in unit)
    observed = sum(_unequal_pairs(Counter(unit)) / (len(unit) - 1) for unit in units)
    expected = _unequal_pairs(totals)
    return 1 - (totals.total() - 1) * observed / expected if expected else None


def _unequal_pairs(counts: Counter[str]) -> int:
    return counts.total() ** 2 - sum(count**2 for count in counts.values())


def agreement_of(labels: Iterable[Label]) -> tuple[float | None, int]:
    """Krippendorff's alpha, and the pairs with several answers that it rests on."""
    by_pair: defaultdict[str, list[str]] = defaultdict(list)
    for label in labels:
        if label.choice != "skip":
            by_pair[label.pair_id].append(label.choice)
    shared = [answers for answers in by_pair.values() if len(answers) > 1]
    return krippendorff_alpha(shared), len(shared)


def summarise(labels: Iterable[Label]) -> dict[str, Any]:
    labels = list(labels)
    by_labeller: defaultdict[str, list[Label]] = defaultdict(list)
    for label in labels:
        by_labeller[label.labeller].append(label)
    return _counts(labels) | {
        "labellers": {name: _counts(own) | _habits(own) for name, own in by_labeller.items()},
        "agreement": dict(zip(("alpha", "pairs"), agreement_of(labels), strict=True)),
    }


def _counts(labels: Sequence[Label]) -> dict[str, Any]:
    choices = Counter(label.choice for label in labels)
    return {"labels": len(labels), "choices": {choice: choices[choice] for choice in get_args(Choice)}}


def _habits(labels: Sequence[Label]) -> dict[str, Any]:
    watched = [label for label in labels if not label.scripted]
    lefts = [(label.choice == "first") != label.swapped for label in watched if label.choice in ("first", "second")]
    return {
        "scripted": not watched,
        "median_seconds": statistics.median(label.seconds for label in watched) if watched else None,
        "left_share": statistics.fmean(lefts) if lefts else None,
    }


def describe(summary: dict[str, Any]) -> str:
    lines = [
        f"{summary['labels']:,} labels",
        f"{'labels':>7} {'ties':>6} {'skips':>6} {'seconds':>8} {'left':>5}  labeller",
    ]
    for name, own in summary["labellers"].items():
        seconds = "-" if own["median_seconds"] is None else f"{own['median_seconds']:.1f}"
        left = "-" if own["left_share"] is None else f"{own['left_share']:.0%}"
        counts = f"{own['labels']:>7} {own['choices']['tie']:>6} {own['choices']['skip']:>6}"
        shown = name if name.isprintable() else ascii(name)
        lines.append(f"{counts} {seconds:>8} {left:>5}  {shown}{' (scripted)' * own['scripted']}")
    alpha, pairs = summary["agreement"]["alpha"], summary["agreement"]["pairs"]
    lines.append(
        f"Krippendorff's alpha: {'undefined' if alpha is None else f'{alpha:.2f}'} on {pairs:,} pairs answered twice"
    )
    return "\n".join(lines)
