"""A trained policy, outside Ray."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from actors.evaluation import evaluate
from actors.task import Task
from learner.acting import NetworkPolicy
from learner.networks import QNetwork, QTable
from rayward import checkpoints
from rayward.config import schema
from rayward.run_folder import RunFolder, writing
from rayward_core.errors import BadInputError
from rayward_core.weights import Weights


def restore(run: str | os.PathLike[str], network: checkpoints.Network) -> tuple[schema.Config, Task, Weights]:
    folder = RunFolder.open(run)
    weights, spec = checkpoints.load(folder, network)
    config = schema.build(schema.read_toml(folder.config))
    task = Task(config.env)
    task.check_unchanged(spec)
    return config, task, weights


class Policy:
    """Call it with an observation for the best action."""

    def __init__(self, task: Task, network: NetworkPolicy) -> None:
        self.task, self.network = task, network

    def __call__(self, observation: Any) -> Any:
        return self.task.actions.decode(self.network(self.task.observations.encode(observation)[None]))[0]

    def q_values(self, observation: Any) -> np.ndarray:
        """The learned value of each action, in the order of the action space."""
        if not isinstance(self.network.network, QNetwork | QTable):
            raise BadInputError("only a DQN policy has Q-values")
        return self.network.outputs(self.task.observations.encode(observation)[None])[0].numpy()

    def make_env(self, render: bool = False) -> gymnasium.Env:
        """The real task, with its true, unclipped reward. With `render`, its `render()` returns pictures."""
        return self.task.make_stacked(render)

    def evaluate(self, episodes: int, seed: int = 0) -> list[float]:
        """The returns of greedy episodes, on the seeds from `seed` up."""
        return [episode.score for episode in evaluate(self.task, self.network, range(seed, seed + episodes))]

    def film(self, file: str | os.PathLike[str], seed: int = 0) -> None:
        """Writes one episode as .mp4 or .webm, or its first minute as .gif or .webp."""
        # Imported late, because the codecs take a while to load.
        from rayward import video

        with writing(Path(file)) as output:
            video.film(self.task, self.network, seed, output, Path(file).suffix[1:].lower())


def load_policy(run: str | os.PathLike[str]) -> Policy:
    """The policy of a run's latest checkpoint."""
    config, task, weights = restore(run, "policy")
    # In fp32 it acts the same on every machine, and as its ONNX model does.
    network = NetworkPolicy(task.spec, dataclasses.replace(config.learner, precision="fp32"), config.run.algo)
    network.load(weights)
    return Policy(task, network)
