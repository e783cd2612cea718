"""A learned reward, outside Ray."""

import copy
import os
from collections.abc import Callable
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
import torch
from numpy.typing import ArrayLike

from actors.spaces.leaves import Vector
from actors.spaces.observations import History, Reader
from rayward.results.policy import Code, restored
from rayward.runs.labels import LabelledPair
from rayward_core.errors import BadInputError
from rayward_core.preferences import Comparison, Segment
from rayward_core.specs import TaskSpec
from reward_model.offline import fit_best
from reward_model.predictor import RewardPredictor

Encode = Callable[[Any], np.ndarray]


class Reward:
    """Call it with an observation and the action taken on it, for the reward that the agent was paid."""

    def __init__(self, predictor: RewardPredictor, reader: Reader, encode: Encode, repeat: int = 1) -> None:
        self.predictor, self._reader, self._encode, self._repeat = predictor, reader, encode, repeat

    def __call__(self, observation: Any, action: Any = None) -> float:
        return self._pay(self._reader.push(observation), action)

    def reset(self) -> None:
        """Call it between episodes. A reward that stacks frames forgets them."""
        self._reader.reset()

    def _pay(self, frames: np.ndarray, action: Any) -> float:
        """The reward for a repeated action is spread over its steps."""
        rewards = self.predictor.rewards(frames, np.array([len(frames) - 1]), self._encode(action)[None])
        return float(rewards[0]) / self._repeat

    def wrap(self, env: gymnasium.Env) -> gymnasium.Env:
        """The environment, paying this reward. Its own goes to `info["env_reward"]`."""
        return _Paying(env, copy.copy(self._reader), self._pay)

    def preference(self, pairs: np.ndarray | list[LabelledPair]) -> np.ndarray:
        """For each pair, the probability that the second is preferred.

        `pairs` is an array as `fit_reward` takes it, or the list from `load_labels`.
        """
        spec = self.predictor.spec
        if isinstance(pairs, list) and pairs and isinstance(pairs[0], LabelledPair):
            segments = [segment for label in pairs for segment in label.segments]
        else:
            array = _checked_pairs(pairs)
            if spec != _spec_of(array):
                raise BadInputError(f"pairs of {array.shape[3]} features don't fit a reward for {spec}")
            segments = _segments_of(array)
        returns = self.predictor.returns(segments)
        return self.predictor.preferences(returns.reshape(len(returns), -1, 2)).mean(0)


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
        reward, self._seen = self._pay(self._seen, action), self._reader.push(observation)
        return observation, reward, terminated, truncated, info | {"env_reward": own}


def load_reward(run: str | os.PathLike[str], *, env: Code = None, encoder: Code = None) -> Reward:
    """The reward ensemble of a run's latest checkpoint. The keywords are those of `load_policy`."""
    with restored(run, "reward", env=env, encoder=encoder) as (config, task, weights):
        predictor = RewardPredictor(task.spec, config.reward_model)
        predictor.load(weights)
    return Reward(predictor, task.family.reader_for_users(task), task.actions.encode, config.env.action_repeat)


def fit_reward(pairs: ArrayLike, choices: ArrayLike, seed: int = 0) -> Reward:
    """Fits an ensemble to `pairs` [N, 2, steps, features] and `choices` [N]: 0 first, 1 second, 0.5 tie."""
    array, targets = _checked_pairs(pairs), np.asarray(choices, np.float32)
    if targets.shape != array.shape[:1] or not ((targets >= 0) & (targets <= 1)).all():
        raise BadInputError(f"choices must be {len(array)} numbers: 0 (first), 1 (second) or 0.5 (tie)")
    segments = _segments_of(array)
    comparisons = [
        Comparison(str(index), str(index), (segments[2 * index], segments[2 * index + 1]), float(target))
        for index, target in enumerate(targets)
    ]
    # The fitter seeds torch, and the caller's own random numbers should go on as they would have.
    with torch.random.fork_rng(devices=[]):
        predictor = fit_best(_spec_of(array), comparisons, seed)
    features = Vector(gymnasium.spaces.Box(-np.inf, np.inf, array.shape[3:]), ())
    reader = Reader(lambda observation, _: features.encode(features.read(observation), np)[0], History(1))
    return Reward(predictor, reader, lambda _: np.array(0, np.int32))


def _checked_pairs(pairs: Any) -> np.ndarray:
    try:
        array = np.asarray(pairs, np.float32)
    except (TypeError, ValueError):
        raise BadInputError("pairs must be one array of numbers, [N, 2, steps, features]") from None
    if array.ndim != 4 or array.shape[1] != 2 or not array.size:
        raise BadInputError(f"pairs must have the shape [N, 2, steps, features], not {list(array.shape)}")
    if not np.isfinite(array).all():
        raise BadInputError("pairs hold NaN or infinity")
    return array


def _spec_of(pairs: np.ndarray) -> TaskSpec:
    return TaskSpec.plain("vector", pairs.shape[3:], actions=1)


def _segments_of(pairs: np.ndarray) -> list[Segment]:
    """The last step is repeated as the frame that it led to, which no reward looks at."""
    frames = np.concatenate([pairs, pairs[:, :, -1:]], axis=2)
    actions = np.zeros(pairs.shape[2], np.int32)
    return [Segment(steps, actions, terminated=False) for pair in frames for steps in pair]
