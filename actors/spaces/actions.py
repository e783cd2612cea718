"""Between Gymnasium's action spaces and the indices or vectors that the rest of Rayward sees."""

import copy
import itertools
import math
from typing import Any

import numpy as np
from gymnasium import spaces

from actors.spaces.action_leaves import Choices, Numbers
from actors.spaces.nesting import Path, at, dotted, nested, walk
from rayward_core.errors import BadInputError

MOST_ACTIONS = 4096


class FactoredActions:
    """An action is a vector: the numbers of all its leaves, and then their choices."""

    continuous = True

    def __init__(self, space: spaces.Space, bounds: tuple[float, ...] = ()) -> None:
        self._space, self.leaves = space, [_leaf_of(inner, path, bounds) for inner, path in walk(space)]
        self._in_order = sorted(self.leaves, key=lambda leaf: isinstance(leaf, Choices))
        ends = dict(zip(self._in_order, itertools.accumulate(leaf.width for leaf in self._in_order), strict=True))
        self._columns = [slice(ends[leaf] - leaf.width, ends[leaf]) for leaf in self.leaves]
        self.groups = tuple(size for leaf in self.leaves if isinstance(leaf, Choices) for size in leaf.groups)
        self.size = sum(leaf.width for leaf in self.leaves)
        self.numbers, self.can_be_masked = self.size - sum(self.groups), bool(self.groups)
        if not self.size or sum(self.groups) > MOST_ACTIONS:
            raise BadInputError(f"actions may have from 1 to {MOST_ACTIONS} choices, over all their parts: not {space}")
        if bounds and not self.numbers:
            raise BadInputError(f"env.action_bounds is for continuous actions, and these are {space}")
        self._starts = np.cumsum([0, *self.groups])[:-1]

    def decode(self, actions: np.ndarray) -> list[Any]:
        """Gives each action as the environment takes it."""
        arrays = zip(self.leaves, self.decode_rows(actions, np), strict=True)
        columns = [rows.astype(leaf.space.dtype) if leaf.space.shape else _scalars(leaf, rows) for leaf, rows in arrays]
        if not self.leaves[0].path:
            return list(columns[0])
        return [nested(self._space, iter(values)) for values in zip(*columns, strict=True)]

    def decode_rows(self, actions: Any, xp: Any) -> list[Any]:
        """The same as an array for each leaf, in NumPy or torch."""
        return [leaf.decode(actions[:, columns], xp) for leaf, columns in zip(self.leaves, self._columns, strict=True)]

    def encode(self, action: Any) -> np.ndarray:
        return np.concatenate([leaf.encode(at(action, leaf.path)) for leaf in self._in_order], dtype=np.float32)

    def random(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        actions = 2 * rng.random((*shape, self.size), np.float32) - 1
        return self._choose_highest(actions) if self.groups else actions

    def _choose_highest(self, actions: np.ndarray) -> np.ndarray:
        for group in np.split(actions[..., self.numbers :], self._starts[1:], axis=-1):
            group[:] = np.arange(group.shape[-1]) == group.argmax(-1)[..., None]
        return actions

    def mask(self, legal: np.ndarray) -> np.ndarray:
        """Checks that there is an entry for each choice. A group that allows none, as at an end, allows all."""
        if len(legal) != sum(self.groups):
            raise BadInputError(
                f"the action mask has {len(legal)} entries, and {self._space} has {sum(self.groups)} choices: "
                "mend it, or --set env.action_masks=false"
            )
        return legal | ~np.logical_or.reduceat(legal, self._starts).repeat(self.groups)

    def mask_rows(self, legal: Any, xp: Any) -> Any:
        return legal

    def given_masks(self, masks: np.ndarray) -> np.ndarray:
        return masks

    def made_legal(self, actions: np.ndarray, masks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Replaces each illegal choice with a legal one at random."""
        merits = masks * (1 + actions[:, self.numbers :] + rng.random(masks.shape, np.float32))
        return self._choose_highest(np.concatenate([actions[:, : self.numbers], merits], axis=1))


class ListedActions:
    """An action is an index into the list of all combinations of choices."""

    continuous = False
    can_be_masked = True
    groups, numbers = (), 0

    def __init__(self, factored: FactoredActions) -> None:
        self._factored, self.leaves = factored, factored.leaves
        chosen = np.array(list(np.ndindex(*factored.groups)))
        self._vectors = np.hstack([np.arange(size) == chosen[:, [group]] for group, size in enumerate(factored.groups)])
        self.choices, self.size = factored.decode(self._vectors), len(chosen)
        self._columns = self._vectors.nonzero()[1].reshape(chosen.shape)
        self._arrays = factored.decode_rows(self._vectors, np)

    def decode(self, actions: np.ndarray) -> list[Any]:
        # An environment may change the arrays that it is given.
        chosen = [self.choices[index] for index in actions.tolist()]
        return chosen if isinstance(self.choices[0], int) else copy.deepcopy(chosen)

    def decode_rows(self, actions: Any, xp: Any) -> list[Any]:
        return [xp.asarray(array)[actions] for array in self._arrays]

    def encode(self, action: Any) -> np.ndarray:
        return (self._vectors @ self._factored.encode(action)).argmax().astype(np.int32)

    def random(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        return rng.integers(self.size, size=shape)

    def mask(self, legal: np.ndarray) -> np.ndarray:
        return self.mask_rows(self._factored.mask(legal)[None], np)[0]

    def mask_rows(self, legal: Any, xp: Any) -> Any:
        """Turns rows with an entry for each choice into rows with one for each combination, in NumPy or torch."""
        return legal[:, xp.asarray(self._columns)].all(2)

    def given_masks(self, masks: np.ndarray) -> np.ndarray:
        """The reverse of `mask_rows`."""
        return masks @ self._vectors

    def made_legal(self, actions: np.ndarray, masks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        stand_ins = (masks + rng.random(masks.shape)).argmax(1)
        return np.where(masks[np.arange(len(actions)), actions], actions, stand_ins)


Actions = FactoredActions | ListedActions


def actions_of(space: spaces.Space, bounds: tuple[float, ...] = (), factor: bool = False) -> Actions:
    """Choices are listed if they can be, unless `factor` asks otherwise."""
    factored = FactoredActions(space, bounds)
    return (
        factored if factor or factored.numbers or math.prod(factored.groups) > MOST_ACTIONS else ListedActions(factored)
    )


def _leaf_of(space: spaces.Space, path: Path, bounds: tuple[float, ...]) -> Numbers | Choices:
    if isinstance(space, spaces.Box):
        return Numbers(space, path, bounds)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        return Choices(space, path)
    raise BadInputError(
        f"actions are made of Box, Discrete, MultiDiscrete and MultiBinary, and {dotted('action', *path)} is {space}"
    )


def _scalars(leaf: Numbers | Choices, rows: np.ndarray) -> Any:
    """A Discrete action is a plain int."""
    return rows.tolist() if isinstance(leaf, Choices) else rows.astype(leaf.space.dtype)


def flat_mask(mask: Any) -> np.ndarray:
    """The entries of an array, or of the arrays within a tuple, list or dict."""
    if isinstance(mask, dict):
        mask = list(mask.values())
    if isinstance(mask, tuple | list) and not np.isscalar(mask[0]):
        return np.concatenate([flat_mask(inner) for inner in mask])
    return np.ravel(mask).astype(bool)
