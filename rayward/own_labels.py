"""Writing labels that were made elsewhere."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from typing import Any

import gymnasium

from actors.recorded import Recorded, segments_of
from actors.task import Task
from labeling.archive import LabelSet, write_archive
from rayward.config import schema
from rayward.launch.compose import compose
from rayward.runs.outputs import Output
from rayward_core.errors import BadInputError, naming
from rayward_core.preferences import Label, Pair, Segment, choice_of, pair_id
from rayward_core.settings import Layer
from rayward_core.user_code import blaming

SELECTOR = "given"


def save_labels(
    file: str | os.PathLike[str],
    env: Any,
    pairs: Iterable[Any],
    choices: Iterable[Any],
    *,
    labeller: str = "imported",
    scripted: bool = False,
    settings: Mapping[str, Any] | None = None,
) -> None:
    """Writes a file for `labels_from` and `rayward labels import`.

    Each pair is two segments, each (observations, actions) as `env` gave them, with True as a third item if it ended in
    termination. A choice is "first" or 0, "second" or 1, "tie" or 0.5, or None for "can't tell".
    """
    output, pairs, choices = Output.at(file, "labels export"), list(pairs), list(choices)
    if len(pairs) != len(choices) or not pairs:
        raise BadInputError(f"there are {len(pairs):,} pairs and {len(choices):,} choices; give one for each")
    name, layer = _named(env)
    _, task = compose(name, layer | {"labeling.teacher": "oracle"} | schema.flatten(settings or {}))
    stored, labels = [], []
    for index, (pair, choice) in enumerate(zip(pairs, choices, strict=True)):
        with naming(f"pair {index}"), blaming("reading it"):
            if len(pair) != 2:
                raise BadInputError(f"it has {len(pair)} segments")
            segments = _segment_of(pair[0], task), _segment_of(pair[1], task)
            stored.append(Pair(pair_id(segments, str(index).encode()), segments, SELECTOR, 0))
            # The same pairs give the same ids, so saving them with other choices makes a file of corrections.
            label_id = hashlib.sha256(f"{stored[-1].id}{labeller}".encode()).hexdigest()[:32]
            labels.append(Label(stored[-1].id, choice_of(choice), str(labeller), bool(scripted), id=label_id))
    with output.writing() as stream:
        write_archive(LabelSet(task.record, iter(stored), labels), stream, output.mark)


def _named(env: Any) -> tuple[Any, Layer]:
    """Whoever has labels has an environment at hand, so one that `gymnasium.make` made stands for its id."""
    if not (isinstance(env, gymnasium.Env) and env.spec and not env.spec.additional_wrappers):
        return env, {}
    usual = gymnasium.spec(env.spec.id).kwargs | {"render_mode": env.render_mode}
    return env.spec.id, {
        f"env.kwargs.{key}": value for key, value in env.spec.kwargs.items() if usual.get(key) != value
    }


def _segment_of(given: Any, task: Task) -> Segment:
    stretch = Recorded.of(given, task).stretch(task)
    return next(segments_of(stretch, task, len(stretch.actions)))
