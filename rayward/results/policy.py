"""A trained policy, outside Ray."""

import copy
import dataclasses
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from actors.evaluation import evaluate
from actors.instance import given_mask
from actors.recorded import Recorded, record
from actors.spaces.actions import flat_mask
from actors.spaces.observations import Reader
from actors.task import Task
from learner.acting import NetworkPolicy
from learner.algorithms.tabular import QTable
from learner.distributions import Greedy
from learner.losses import ILLEGAL
from rayward.config.schema import Config
from rayward.runs import checkpoints, datasets, objects
from rayward.runs.folder import RunFolder
from rayward.runs.outputs import Output
from rayward_core.errors import BadInputError
from rayward_core.experience import Episode
from rayward_core.specs import MASK, Arrays
from rayward_core.user_code import blaming
from rayward_core.weights import Weights

Code = Callable[..., Any] | str | None
NO_MASK = "This policy learned with action masks, and with none may act illegally: call policy(observation, info)."


@contextmanager
def restored(
    run: str | os.PathLike[str], network: checkpoints.Network, **given: Code
) -> Iterator[tuple[Config, Task, Weights]]:
    """Its block builds and loads the network, which may hold the user's encoder."""
    folder, call = RunFolder.open(run), f"load_{network}"
    weights, spec = checkpoints.load(folder, network)
    config = folder.read_config(objects.layer_of(folder, given, call))
    with objects.advising(config, call), blaming(f"loading the {network}"):
        task = Task(config.env)
        task.check_unchanged(spec)
        yield config, task, weights


class Policy:
    """Call it with each observation of an episode, for the best action."""

    def __init__(self, task: Task, network: NetworkPolicy) -> None:
        self.task, self.network = task, network
        self._reader = task.family.reader_for_users(task)
        self._repeats_left = 0
        self._held_mask: np.ndarray | None = None

    def __call__(self, observation: Any, info: dict[str, Any] | None = None, *, action_mask: Any = None) -> Any:
        """A task that masks its actions needs the `info` that came with the observation, or the mask itself."""
        mask = self._mask(observation, info, action_mask)
        observations = self._observations(self._reader, observation, mask)
        if not self._repeats_left or not np.array_equal(mask, self._held_mask):  # type: ignore[arg-type]
            self._held, self._held_mask = self.network(observations), mask
            self._repeats_left = self.task.settings.action_repeat
        self._repeats_left -= 1
        return self.task.actions.decode(self._held)[0]

    def reset(self) -> None:
        """Call it between episodes. A policy that stacks frames or repeats actions forgets them."""
        self._reader.reset()
        self._repeats_left = 0

    def q_values(self, observation: Any, info: dict[str, Any] | None = None, *, action_mask: Any = None) -> np.ndarray:
        """The learned value of each action, in the order of the action space, and -inf for an illegal one.

        It counts as no step of the episode.
        """
        if not isinstance(self.network.network.distribution, Greedy):
            raise BadInputError("only a DQN policy has Q-values")
        mask = self._mask(observation, info, action_mask)
        values = self.network.outputs(self._observations(copy.copy(self._reader), observation, mask))[0].numpy()
        return np.where(values > ILLEGAL / 2, values, -np.inf)

    def _mask(self, observation: Any, info: dict[str, Any] | None, given: Any) -> np.ndarray | None:
        if not self.task.spec.masked:
            return None
        given = given_mask(observation, info) if given is None else given
        if given is None and not isinstance(self.network.network, QTable):
            warnings.warn(NO_MASK, stacklevel=3)
        return None if given is None else flat_mask(given)

    def _observations(self, reader: Reader, observation: Any, mask: np.ndarray | None) -> Arrays:
        arrays = self.task.spec.joined(reader.push(observation, mask))
        return {name: array for name, array in arrays.items() if name != MASK or mask is not None}

    def make_env(self, render: bool = False, instance: int = 0) -> gymnasium.Env:
        """The real task, with its true, unclipped reward. With `render`, its `render()` returns pictures."""
        return self.task.make_for_users(render, instance)

    def play(self, episodes: int, seed: int = 0) -> list[Episode]:
        """Plays greedy episodes, on the seeds from `seed` up."""
        return evaluate(self.task, self.network, range(seed, seed + episodes))

    def evaluate(self, episodes: int, seed: int = 0) -> list[float]:
        """The returns of such episodes."""
        return [episode.score for episode in self.play(episodes, seed)]

    def save(self, dataset: str | os.PathLike[str], episodes: int, seed: int = 0) -> list[Episode]:
        """Plays such episodes, and writes them as a Minari dataset with that id, or in that folder."""
        played = []

        def recorded(env: gymnasium.Env) -> Iterator[Recorded]:
            for number in range(seed, seed + episodes):
                yield (episode := record(env, self, number))
                played.append(Episode.ending_with(episode.last_info, sum(episode.rewards or ()), len(episode.actions)))

        with closing(self.make_env()) as env:
            datasets.write(dataset, self.task, env, recorded(env))
        return played

    def film(self, file: str | os.PathLike[str], seed: int = 0) -> None:
        """Writes one episode as .mp4 or .webm, or its first minute as .gif or .webp."""
        output = Output.at(file, "eval --video")
        # Imported late, because the codecs take a while to load.
        from rayward.results import video

        with output.writing() as stream:
            video.film(self.task, self.network, seed, stream, Path(file).suffix[1:].lower(), output.mark)

    def export(self, file: str | os.PathLike[str]) -> str:
        """Writes the ONNX model of `rayward export`, and returns a description of its inputs and output."""
        output = Output.at(file, "export")
        # Imported late, because it changes the process's environment for ONNX Runtime.
        from rayward.results.export import export_policy

        return export_policy(self.task, self.network, output)


def load_policy(run: str | os.PathLike[str], *, env: Code = None, encoder: Code = None) -> Policy:
    """The policy of a run's latest checkpoint. `env` and `encoder` are for a run that was given them as objects."""
    with restored(run, "policy", env=env, encoder=encoder) as (config, task, weights):
        # In fp32 it acts the same on every machine, and as its ONNX model does.
        network = NetworkPolicy(task.spec, dataclasses.replace(config.learner, precision="fp32"), config.algorithm)
        network.load(weights)
    return Policy(task, network)
