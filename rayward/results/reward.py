"""A learned reward, outside Ray."""

import contextlib
import copy
import functools
import os
from collections.abc import Callable, Iterable
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
import torch
from numpy.typing import ArrayLike
from rich import progress
from rich.console import Console

from actors.spaces.leaves import Vector
from actors.spaces.observations import History, Reader
from rayward.results import reward_file
from rayward.results.policy import Code, restored
from rayward.runs.files import path_of
from rayward.runs.labels import LabelledPair
from rayward_core.errors import BadInputError
from reward_model.offline import Segments, fit_best
from reward_model.predictor import RewardPredictor

Encode = Callable[[Any], np.ndarray]


class Reward:
    """Call it with an observation and the action taken on it, for the reward that the agent was paid."""

    def __init__(self, predictor: RewardPredictor, reader: Reader, encode: Encode, repeat: int = 1) -> None:
        self.predictor, self._reader, self._encode, self._repeat = predictor, reader, encode, repeat

    def __call__(
        self, observation: Any, action: Any = None, next_observation: Any = None, terminated: bool = False
    ) -> float:
        """The last two count for a reward that sees endings or outcomes. Without them the step changed nothing."""
        frames = self._reader.push(observation)
        following = frames if next_observation is None else copy.copy(self._reader).push(next_observation)
        return self._pay(frames, action, following, terminated)

    def reset(self) -> None:
        """Call it between episodes. A reward that stacks frames forgets them."""
        self._reader.reset()

    def _pay(self, frames: np.ndarray, action: Any, following: np.ndarray, terminated: bool) -> float:
        """The reward for a repeated action is spread over its steps."""
        rows, ended = np.array([len(frames) - 1]), np.array([bool(terminated)])
        frames = np.concatenate([frames, following[-1:]])
        return float(self.predictor.rewards(frames, rows, self._encode(action)[None], ended)[0]) / self._repeat

    def wrap(self, env: gymnasium.Env) -> gymnasium.Env:
        """The environment, paying this reward. Its own goes to `info["env_reward"]`."""
        return _Paying(env, copy.copy(self._reader), self._pay)

    def preference(self, pairs: np.ndarray | list[Any]) -> np.ndarray:
        """For each pair, the probability that the second is preferred.

        `pairs` is as `fit_reward` takes it, or the list from `load_labels`.
        """
        predictor = self.predictor
        if isinstance(pairs, list) and pairs and isinstance(pairs[0], LabelledPair):
            returns = predictor.returns([segment for label in pairs for segment in label.segments])
        else:
            given = _segments_of(pairs)
            if predictor.spec != given.spec:
                raise BadInputError(f"pairs of {given.spec.features} features don't fit a reward for {predictor.spec}")
            returns = given.sums(given.rewards(predictor).T).T.numpy()
        return predictor.preferences(returns.reshape(len(returns), -1, 2)).mean(0)


class _Paying(gymnasium.Wrapper):
    def __init__(self, env: gymnasium.Env, reader: Reader, pay: Callable[..., float]) -> None:
        super().__init__(env)
        self._reader, self._pay = reader, pay

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**kwargs)
        self._reader.reset()
        self._seen = self._reader.push(observation)
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, own, terminated, truncated, info = self.env.step(action)
        before, self._seen = self._seen, self._reader.push(observation)
        reward = self._pay(before, action, self._seen, terminated)
        return observation, reward, terminated, truncated, info | {"env_reward": own}


class FittedReward(Reward):
    """It was fitted to arrays, and so needs no environment."""

    def __init__(self, predictor: RewardPredictor) -> None:
        features = Vector(gymnasium.spaces.Box(-np.inf, np.inf, predictor.spec.parts[0].shape), ())
        reader = Reader(lambda observation, _: features.encode(features.read(observation), np)[0], History(1))
        super().__init__(predictor, reader, lambda _: np.array(0, np.int32))

    def save(self, file: str | os.PathLike[str]) -> None:
        """Writes a file that `load_reward` reads."""
        reward_file.write(file, self.predictor)


def load_reward(run: str | os.PathLike[str], *, env: Code = None, encoder: Code = None) -> Reward:
    """The reward of a run's latest checkpoint, or of a file from `save`. The keywords are those of `load_policy`."""
    if path_of(run).is_file():
        return FittedReward(reward_file.read(path_of(run)))
    with restored(run, "reward", env=env, encoder=encoder) as (config, task, weights):
        predictor = RewardPredictor(task.spec, config.reward_model)
        predictor.load(weights)
    return Reward(predictor, task.family.reader_for_users(task), task.actions.encode, config.env.action_repeat)


def fit_reward(pairs: Iterable[Any], choices: ArrayLike, seed: int = 0, *, quiet: bool = False) -> FittedReward:
    """Fits `pairs`, each two segments [steps, features] of any length, to `choices`: 0 first, 1 second, 0.5 tie."""
    segments = _segments_of(pairs)
    answers = _answers_of(choices, len(segments.lengths) // 2)
    track = functools.partial(progress.track, description="fitting", console=Console(stderr=True), disable=quiet)
    # The caller's own random numbers should go on as they would have.
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return FittedReward(fit_best(segments, answers, track))


def _answers_of(choices: ArrayLike, count: int) -> torch.Tensor:
    with contextlib.suppress(TypeError, ValueError):
        answers = np.array(choices, np.float32)
        if answers.shape == (count,) and ((answers >= 0) & (answers <= 1)).all():
            return torch.from_numpy(answers)
    raise BadInputError(f"choices must be {count} numbers: 0 (first), 1 (second) or 0.5 (tie)")


def _segments_of(pairs: Any) -> Segments:
    form = "pairs must have the shape [N, 2, steps, features], in which the steps may differ"
    try:
        arrays = [np.asarray(segment, np.float32) for first, second in pairs for segment in (first, second)]
    except (TypeError, ValueError):
        raise BadInputError(form) from None
    if not arrays:
        raise BadInputError("there are no pairs")
    for place, array in enumerate(arrays):
        if array.ndim != 2 or not array.size or array.shape[1] != arrays[0].shape[1]:
            raise BadInputError(f"{form}, but pair {place // 2} has a segment of {list(array.shape)}")
    if not np.isfinite(steps := np.concatenate(arrays)).all():
        raise BadInputError("pairs hold NaN or infinity")
    return Segments(torch.from_numpy(steps), torch.tensor([len(array) for array in arrays]))
