"""One lesson in many spaces: a cue comes, and the good action is the one that it calls for."""

import gymnasium
import numpy as np
from gymnasium import spaces


def picture(cue, shape, brightest, dtype):
    image = np.zeros(shape, dtype)
    image[cue] = brightest
    return image


NESTED = spaces.Dict({"arm": spaces.Dict({"on": spaces.Discrete(2, start=3)}), "odometer": spaces.Box(0, 1e6, (1,))})
OBSERVATIONS = {
    "unscaled": (spaces.Box(-np.inf, np.inf, (2, 2), np.float64), lambda cue: [[5e4 + cue, 1e-4 * cue], [0, -7e8]]),
    "discrete": (spaces.Discrete(2, start=-4), lambda cue: cue - 4),
    "multi_discrete": (spaces.MultiDiscrete([3, 2], start=[1, 5]), lambda cue: np.array([2, 5 + cue])),
    "multi_binary": (spaces.MultiBinary(3), lambda cue: np.int8([1, cue, 0])),
    "tuple": (spaces.Tuple([spaces.Box(0, 1, (1,)), spaces.Discrete(2)]), lambda cue: (np.float32([0.5]), cue)),
    "nested": (NESTED, lambda cue: {"odometer": np.float32([9e5]), "arm": {"on": 3 + cue}}),
    "channels_first": (spaces.Box(0, 1, (3, 36, 50)), lambda cue: picture(cue, (3, 36, 50), 1, np.float32)),
}
ACTIONS = {
    "discrete": (spaces.Discrete(3, start=7), [9, 7]),
    "multi_discrete": (spaces.MultiDiscrete([2, 2], start=[0, 4]), [[0, 5], [1, 4]]),
    "multi_binary": (spaces.MultiBinary(2), [[1, 0], [0, 1]]),
    "asymmetric": (spaces.Box(np.float32([10]), np.float32([14])), [[10.3], [13.7]]),
}


class Cued(gymnasium.Env):
    """With no `length` it never ends."""

    def __init__(self, observations, actions, length=None):
        self.observation_space, self.show = OBSERVATIONS[observations]
        self.action_space, self.answers = ACTIONS[actions]
        self.length = length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.observe(), {}

    def observe(self):
        self.cue = int(self.np_random.integers(2))
        return self.show(self.cue)

    def step(self, action):
        assert action in self.action_space
        miss = float(np.abs(np.subtract(action, self.answers[self.cue])).sum())
        self.steps += 1
        return self.observe(), -miss, False, self.steps == self.length, {}
