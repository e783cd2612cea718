"""Reading what earlier releases stored as this one would have stored it. The files are left as they are."""

import re

from actors.settings import EnvSettings
from rayward_core.tasks import TaskRecord, digests
from rayward_core.user_code import bare_name, names_a_file
from rayward_core.weights import State


def completed_task(stored: TaskRecord, env: EnvSettings) -> TaskRecord:
    """Before version 3 a run recorded little of its task, but its settings tell the rest."""
    name = bare_name(env.id) if names_a_file(env.id) else stored.name
    return TaskRecord(name, stored.spec, digests(env.kwargs), None, env.ending, env.hidden_boxes)


_RENAMED = {
    r"inputs\.(centre|scale)$": r"inputs.parts.0.\1",
    r"(torso|convolutions)\.0\.layers\.": "encoder.pictures.0.layers.",
    r"torsos\.(\d+)\.layers\.": r"encoders.\1.pictures.0.layers.",
    r"log_spreads$": "log_stds",
    r"^learner/seen\.": "learner/observation_moments.0.",
    r"^learner/paid\.": "learner/reward_moments.",
}


def renamed_arrays(arrays: State) -> State:
    """Before version 3 a network had one input, and its convolutions were the first layer of its torso."""
    shift = any("torso.0.layers." in name for name in arrays)

    def renamed(name: str) -> str:
        for old, new in _RENAMED.items():
            name = re.sub(old, new, name)
        return re.sub(r"(?<=torso\.)\d+", lambda layer: str(int(layer[0]) - shift), name)

    return {renamed(name): array for name, array in arrays.items()}
