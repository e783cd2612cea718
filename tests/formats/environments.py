"""The environments that the stored runs name. Like those runs, they never change."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Picture(gymnasium.Env):
    observation_space = spaces.Box(0, 255, (32, 40, 3), np.uint8)

    def __init__(self, continuous=False):
        self.action_space = spaces.Box(-2, 2, (1,)) if continuous else spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.show(), {}

    def show(self):
        self.cue = int(self.np_random.integers(3))
        picture = np.zeros((32, 40, 3), np.uint8)
        picture[4:28, 12 * self.cue : 12 * self.cue + 12, self.cue] = 255
        return picture

    def step(self, action):
        reward, self.steps = -abs(np.sum(action) - self.cue), self.steps + 1
        return self.show(), float(reward), False, self.steps == 10, {}


class PictureAndJoints(Picture):
    observation_space = spaces.Dict(camera=spaces.Box(0, 255, (32, 32), np.uint8), joints=spaces.Box(-1, 1, (2,)))

    def show(self):
        return {"camera": super().show()[:, :32].max(2), "joints": np.float32([self.cue - 1, 0.5])}


class Levers(Picture):
    observation_space = spaces.Box(-1, 1, (1,))

    def __init__(self):
        self.action_space = spaces.MultiDiscrete([4, 4, 4])

    def show(self):
        self.cue = int(self.np_random.integers(3))
        return np.float32([self.cue - 1])

    def action_masks(self):
        return np.arange(12) != 3
