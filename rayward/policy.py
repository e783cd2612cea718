"""A trained policy, outside Ray."""

import os
from typing import Any

import gymnasium
import numpy as np

from actors.evaluation import evaluate
from actors.task import Task
from learner.networks import GreedyPolicy
from rayward import checkpoints
from rayward.config import schema
from rayward.run_folder import RunFolder
from rayward_core.errors import BadInputError
from rayward_core.weights import Weights


def restore(run: str | os.PathLike[str], network: checkpoints.Network) -> tuple[schema.Config, Task, Weights]:
    folder = RunFolder.open(run)
    weights, spec = checkpoints.load(folder, network)
    config = schema.build(schema.read_toml(folder.config))
    task = Task(config.env)
    if task.spec != spec:
        raise BadInputError(f"{config.env.id} has changed since the run: it had {spec}, and now has {task.spec}")
    return config, task, weights


class Policy:
    """Call it with an observation for the best action."""

    def __init__(self, task: Task, network: GreedyPolicy) -> None:
        self._task, self._network = task, network

    def __call__(self, observation: Any) -> Any:
        return self._task.actions[int(self.q_values(observation).argmax())]

    def q_values(self, observation: Any) -> np.ndarray:
        """The learned value of each action, in the order of the action space."""
        return self._network.values(self._task.observations.encode(observation)[None])[0]

    def make_env(self, render: bool = False) -> gymnasium.Env:
        """The real task, with its true, unclipped reward. With `render`, its `render()` returns pictures."""
        return self._task.make_stacked(render)

    def evaluate(self, episodes: int, seed: int = 0) -> list[float]:
        """The returns of greedy episodes, on the seeds from `seed` up."""
        return [episode.score for episode in evaluate(self._task, self._network, range(seed, seed + episodes))]


def load_policy(run: str | os.PathLike[str]) -> Policy:
    """The policy of a run's latest checkpoint."""
    config, task, weights = restore(run, "policy")
    network = GreedyPolicy(task.spec, config.learner)
    network.load(weights)
    return Policy(task, network)
