"""A learned reward, outside Ray."""

import os
from collections.abc import Callable
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
import torch
from numpy.typing import ArrayLike

from actors.actions import Actions, DiscreteActions
from rayward.labels import LabelledPair
from rayward.policy import restore
from rayward_core.errors import BadInputError
from rayward_core.preferences import Comparison, Segment
from rayward_core.specs import TaskSpec
from reward_model.offline import fit_best
from reward_model.predictor import RewardPredictor


class Reward:
    """Call it with an observation and the action taken on it, for the reward that the agent was paid."""

    def __init__(self, predictor: RewardPredictor, encode: Callable[[Any], np.ndarray], actions: Actions) -> None:
        self.predictor, self._encode, self._actions = predictor, encode, actions

    def __call__(self, observation: Any, action: Any = None) -> float:
        return self._pay(self._encode(observation), action)

    def _pay(self, encoded: np.ndarray, action: Any) -> float:
        spec = self.predictor.spec
        if encoded.shape != spec.observation_shape:
            raise BadInputError(
                f"this reward takes observations of shape {spec.observation_shape}, not {encoded.shape}"
            )
        frames, actions = encoded.reshape(spec.stack, *spec.frame_shape), self._actions.encode(action)[None]
        return float(self.predictor.rewards(frames, np.array([spec.stack - 1]), actions)[0])

    def wrap(self, env: gymnasium.Env) -> gymnasium.Env:
        """The environment, paying this reward. Its own goes to `info["env_reward"]`."""
        return _Paying(env, self._encode, self._pay)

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
    def __init__(self, env: gymnasium.Env, encode: Callable[[Any], np.ndarray], pay: Callable[..., float]) -> None:
        super().__init__(env)
        self._encode, self._pay = encode, pay

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**kwargs)
        self._seen = self._encode(observation)
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, own, terminated, truncated, info = self.env.step(action)
        reward, self._seen = self._pay(self._seen, action), self._encode(observation)
        return observation, reward, terminated, truncated, info | {"env_reward": own}


def load_reward(run: str | os.PathLike[str]) -> Reward:
    """The reward ensemble of a run's latest checkpoint."""
    config, task, weights = restore(run, "reward")
    predictor = RewardPredictor(task.spec, config.reward_model)
    predictor.load(weights)
    return Reward(predictor, task.observations.encode, task.actions)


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
    return Reward(predictor, lambda features: np.array(features, np.float32), DiscreteActions([None]))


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
    return TaskSpec("vector", pairs.shape[3:], actions=1)


def _segments_of(pairs: np.ndarray) -> list[Segment]:
    """The last step is repeated as the frame that it led to, which no reward looks at."""
    frames = np.concatenate([pairs, pairs[:, :, -1:]], axis=2)
    actions = np.zeros(pairs.shape[2], np.int32)
    return [Segment(steps, actions, terminated=False) for pair in frames for steps in pair]
