"""Steps as an environment gave them outside a run, and how they become those that a run trains on."""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from actors.evaluation import MOST_STEPS
from actors.instance import MASK_KEY, given_mask
from actors.spaces.actions import flat_mask
from actors.spaces.nesting import at, nested, walk
from actors.stretches import Stretch
from actors.task import Task
from rayward_core.errors import BadInputError
from rayward_core.preferences import Segment

FORMS = "(observations, actions), (observations, actions, terminated), or a dict with those keys"


@dataclass
class Recorded:
    """`actions[t]` was taken on `observations[t]`. The observation that the last one led to may be missing."""

    observations: Sequence[Any]
    actions: Sequence[Any]
    terminated: bool = False
    rewards: Sequence[float] | None = None
    masks: Sequence[Any] | None = None
    last_info: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, given: Any, task: Task) -> "Recorded":
        """Takes one of the `FORMS`, or an episode of Minari's."""
        if isinstance(given, tuple | list) and len(given) in (2, 3):
            given = dict(zip(("observations", "actions", "terminated"), given, strict=False))
        named = given if isinstance(given, Mapping) else getattr(given, "__dict__", {})
        if not named.keys() >= {"observations", "actions"}:
            raise BadInputError(f"it should be {FORMS}")
        infos = named.get("infos")
        return cls(
            _rows(named["observations"], task.observation_space),
            _rows(named["actions"], task.action_space),
            bool(np.ravel(named.get("terminated", named.get("terminations", False)))[-1]),
            named.get("rewards"),
            infos.get(MASK_KEY) if isinstance(infos, Mapping) else None,
        )

    def stretch(self, task: Task) -> Stretch:
        """A reward that is not known is NaN. Where the run repeats actions, it sees the first of each repeat."""
        steps, repeat = len(self.actions), task.settings.action_repeat
        if not steps or len(self.observations) - steps not in (0, 1):
            raise BadInputError(
                f"it has {len(self.observations):,} observations and {steps:,} actions; "
                "there should be an action or more, and as many observations or one more"
            )
        starts = range(0, steps, repeat)
        frames = self._frames(task, [*starts, len(self.observations) - 1])
        actions = np.array([task.actions.encode(self.actions[start]) for start in starts])
        if not (task.spec.can_hold(np.array(frames)) and np.isfinite(actions).all()):
            raise BadInputError("it holds NaN or infinity")
        rewards = np.full(steps, np.nan) if self.rewards is None else np.reshape(self.rewards, steps).astype(float)
        return Stretch(
            [frames[0]] * (task.spec.stack - 1) + frames,
            list(actions.clip(-1, 1) if task.spec.continuous else actions),
            list(np.add.reduceat(rewards, starts)),
            [1.0] * (len(starts) - 1) + [float(not (self.terminated and task.settings.ending == "absorbing"))],
        )

    def _frames(self, task: Task, times: Sequence[int]) -> list[np.ndarray]:
        reader, frames = task.family.reader_for_users(task), []
        for time in times:
            observation = self.observations[time]
            mask = given_mask(observation, {} if self.masks is None else {MASK_KEY: self.masks[time]})
            frames.append(reader.push(observation, None if mask is None else flat_mask(mask))[-1])
        return frames


def _rows(values: Any, space: spaces.Space) -> Sequence[Any]:
    """Those of a Dict or Tuple may come step by step, or as an array for each part."""

    if isinstance(space, spaces.Tuple) and isinstance(values, tuple) and not isinstance(values[0], tuple):
        return list(zip(*map(_rows, values, space), strict=True))
    if isinstance(values, Mapping) and isinstance(space, spaces.Dict):
        parts = {key: _rows(values[key], space[key]) for key in space if key in values}
        return [dict(zip(parts, row, strict=True)) for row in zip(*parts.values(), strict=True)]
    return values


def by_part(rows: Sequence[Any], space: spaces.Space) -> Any:
    """The reverse of `_rows`."""
    columns = (([at(row, path) for row in rows], inner) for inner, path in walk(space))
    return nested(space, (column if isinstance(inner, spaces.Text) else np.array(column) for column, inner in columns))


def segments_of(stretch: Stretch, task: Task, length: int) -> Iterator[Segment]:
    """They lie back to back. A short one at the end counts only if it terminates, or there is no other."""
    frames, actions = np.array(stretch.frames), np.array(stretch.actions, task.spec.action_dtype)
    for start in range(0, len(actions), length):
        end = min(start + length, len(actions))
        terminated = not stretch.discounts[end - 1]
        if terminated or not start or end - start == length:
            yield Segment(frames[start : end + task.spec.stack], actions[start:end], terminated)


def record(env: gymnasium.Env, policy: Any, seed: int) -> Recorded:
    """Plays an episode. The policy is a callable, or a model with the `predict` of Stable-Baselines3."""
    act = _acting(policy)
    if callable(reset := getattr(policy, "reset", None)):
        reset()
    observation, info = env.reset(seed=seed)
    observations, actions, rewards, masks = [], list[Any](), list[float](), []
    terminated = truncated = False
    while True:
        mask = given_mask(observation, info)
        if mask is None and env.has_wrapper_attr("action_masks"):
            mask = env.get_wrapper_attr("action_masks")()
        # An environment may reuse its arrays.
        observations.append(copy.deepcopy(observation))
        masks += [] if mask is None else [flat_mask(mask)]
        if terminated or truncated or len(actions) == MOST_STEPS:
            known = masks if len(masks) == len(observations) else None
            return Recorded(observations, actions, bool(terminated), rewards, known, info)
        actions.append(copy.deepcopy(action := act(observation, mask)))
        observation, reward, terminated, truncated, info = env.step(action)
        rewards.append(float(np.asarray(reward).item()))


def _acting(policy: Any) -> Callable[[Any, Any], Any]:
    function = getattr(policy, "predict", policy)
    takes = inspect.signature(function).parameters

    def act(observation: Any, mask: Any) -> Any:
        offered = {"deterministic": True, "action_mask": mask, "action_masks": mask}
        action = function(observation, **{name: value for name, value in offered.items() if name in takes})
        # Stable-Baselines3 gives its recurrent state too, and a Discrete action as an array of no dimensions.
        action = action[0] if isinstance(action, tuple) and action[-1] is None else action
        return action.item() if isinstance(action, np.ndarray) and not action.ndim else action

    return act
