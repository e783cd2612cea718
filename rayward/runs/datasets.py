"""Episodes as a Minari dataset. Minari is imported late, because it takes a while to load."""

import dataclasses
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import parse_env_id
from pydantic import TypeAdapter

from actors.instance import MASK_KEY
from actors.recorded import Recorded, by_part
from actors.task import Task
from rayward.runs.files import path_of
from rayward.runs.folder import RunFolder
from rayward.runs.outputs import mark_of
from rayward_core.errors import BadInputError
from rayward_core.tasks import TaskRecord
from rayward_core.user_code import blaming

ID = re.compile(r"([\w-]+/)*[\w-]+-v\d+")
DATA, METADATA = "data", "metadata.json"
TASK_KEY = "rayward_task"
MARK = mark_of("eval --save")


def _folder_of(name: str) -> Path:
    """An id has its place under Minari's own folder, unless there is a folder by that name."""
    from minari.storage import get_dataset_path

    return get_dataset_path(name) if ID.fullmatch(name) and not path_of(name).exists() else path_of(name)


@dataclass(frozen=True)
class Dataset:
    task: TaskRecord
    """What it says of its task. For the rest it is taken to be like the one that it is read for."""
    count: int
    episodes: Iterator[dict[str, Any]]


def read(name: str, task: Task) -> Dataset:
    from minari.dataset.minari_storage import MinariStorage

    folder = _folder_of(name)
    data = next((place for place in (folder / DATA, folder, folder.parent) if (place / METADATA).is_file()), None)
    if not (data and folder.exists()):
        advice = f"; `minari download {name}` fetches a published one" * bool(ID.fullmatch(name))
        raise BadInputError(f"there is no Minari dataset at {folder}{advice}")
    with blaming(f"reading {name}"):
        metadata = MinariStorage.read_raw_metadata(data)
        if not metadata.keys() >= {"observation_space", "action_space"}:
            # Minari would make the environment that the file names, which can be any code at all.
            raise BadInputError(f"{name} doesn't say its spaces; save it again with a newer Minari")
        storage = MinariStorage.read(data)
        if storage.action_space != task.action_space:
            raise BadInputError(f"{name} has the actions {storage.action_space}, and this task has {task.action_space}")
        count = storage.total_episodes
        return Dataset(_task_of(metadata, task.record), count, iter(storage.get_episodes(range(count))))


def _task_of(metadata: dict[str, Any], usual: TaskRecord) -> TaskRecord:
    if TASK_KEY in metadata:
        stored = TypeAdapter(TaskRecord).validate_python(metadata[TASK_KEY])
        return dataclasses.replace(usual, name=stored.name, kwargs=stored.kwargs, origin=stored.origin)
    if not metadata.get("env_spec"):
        return usual
    return dataclasses.replace(
        usual, name=parse_env_id(json.loads(metadata["env_spec"])["id"])[1], kwargs={}, origin=None
    )


def place_for(name: str | os.PathLike[str]) -> Path:
    """Refuses at once, so that no episode is played for a dataset that can't be written."""
    folder = _folder_of(os.fspath(name))
    if any(RunFolder(parent).claims(folder) for parent in folder.parents):
        raise BadInputError(f"{name} is one of a run's own files; write to another")
    described = folder / DATA / METADATA
    is_ours = described.is_file() and MARK.encode() in described.read_bytes()
    if folder.exists() and not (is_ours or (folder.is_dir() and not any(folder.iterdir()))):
        raise BadInputError(f"{folder} exists, and `rayward eval --save` didn't make it; move it or write to another")
    return folder


def write(name: str | os.PathLike[str], task: Task, env: gymnasium.Env, episodes: Iterable[Recorded]) -> None:
    """An earlier dataset by that name stands until the new one is whole."""
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    folder, name = place_for(name), os.fspath(name)
    dataset_id = name if ID.fullmatch(name) else re.sub(r"[^\w-]", "-", folder.name).removesuffix("-v0") + "-v0"
    # An argument may be a key or a private path, and a dataset is passed on to other people.
    spec = env.spec if task.family.is_known and not task.settings.kwargs else None
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch, blaming(f"saving {name}"):
        spaces = _storable(env.observation_space), env.action_space
        storage = MinariStorage.new(data := Path(scratch, DATA), *spaces, spec, jpeg_encoding=False)
        storage.update_episodes(EpisodeBuffer(**_columns(episode, *spaces)) for episode in episodes)
        about = {"dataset_id": dataset_id, "minari_version": minari.__version__, "description": MARK}
        storage.update_metadata(about | {TASK_KEY: dataclasses.asdict(task.record)})
        shutil.rmtree(folder / DATA, ignore_errors=True)
        data.replace(folder / DATA)


def _storable(space: gymnasium.Space) -> gymnasium.Space:
    """Minari knows only Gymnasium's own spaces, so a key such as MiniGrid's mission is left out."""
    if not isinstance(space, gymnasium.spaces.Dict):
        return space
    known = [(key, inner) for key, inner in space.items() if type(inner).__module__.startswith("gymnasium.")]
    return gymnasium.spaces.Dict(known)


def _columns(episode: Recorded, observation_space: gymnasium.Space, action_space: gymnasium.Space) -> dict[str, Any]:
    is_last = np.arange(len(episode.actions)) == len(episode.actions) - 1
    return {
        "observations": by_part(episode.observations, observation_space),
        "actions": by_part(episode.actions, action_space),
        "rewards": episode.rewards,
        "terminations": is_last & episode.terminated,
        "truncations": is_last & (not episode.terminated),
        "infos": {} if episode.masks is None else {MASK_KEY: np.array(episode.masks)},
    }
