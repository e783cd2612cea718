"""Tiny environments and teachers, which runs load as FILE.py:FUNCTION."""

import itertools
import os

import gymnasium
import numpy as np
from gymnasium import spaces


class Counting(gymnasium.Env):
    """Observes [episode, step] in one reused array, and pays the step's number. Even episodes terminate."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, length=7, render_mode=None):
        self.observation_space = spaces.Box(-np.inf, np.inf, (2,), np.float32)
        self.action_space = spaces.Discrete(2, start=5)
        self.length, self.render_mode = length, render_mode
        self.seen = np.array([-1, 0], np.float32)
        self.info = {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen[:] = self.seen[0] + 1, 0
        return self.seen, {}

    def step(self, action):
        assert action in (5, 6)
        self.seen[1] += 1
        self.info["step"] = int(self.seen[1])
        over, even = self.seen[1] == self.length, self.seen[0] % 2 == 0
        return self.seen, float(self.seen[1]), over and even, over and not even, self.info

    def render(self):
        return np.full((32, 48, 3), (20 * self.seen[1], 200, 30), np.uint8)


class Corridor(gymnasium.Env):
    """Cells 10 to 14. Right from the last cell ends it with 1; left from the first ends it with 0.5."""

    CELLS = 5
    observation_space = spaces.Discrete(CELLS, start=10)
    action_space = spaces.Discrete(2, start=-1)

    @classmethod
    def model(cls, cell, rightwards):
        following = cell + (1 if rightwards else -1)
        ended = not 0 <= following < cls.CELLS
        return (cell if ended else following), (1.0 if rightwards else 0.5) * ended, ended

    @classmethod
    def optimal_values(cls, gamma):
        values = np.zeros((cls.CELLS, 2))
        for _ in range(100):
            for cell, action in np.ndindex(values.shape):
                following, reward, ended = cls.model(cell, action)
                values[cell, action] = reward + gamma * values[following].max() * (not ended)
        return values

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell, self.steps = int(self.np_random.integers(self.CELLS)), 0
        return self.cell + 10, {}

    def step(self, action):
        self.cell, reward, ended = self.model(self.cell, action == 0)
        self.steps += 1
        # The time limit is so short that treating it as termination would spoil every value.
        return self.cell + 10, reward, ended, self.steps == 3, {}


class Matching(gymnasium.Env):
    """The good action is the cue's. The reward is NaN: the truth is in the info alone."""

    observation_space = spaces.Dict({"cue": spaces.Discrete(3), "noise": spaces.Box(-1000, 1000, (2,))})
    action_space = spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.observe(), {}

    def observe(self):
        self.cue = int(self.np_random.integers(3))
        return {"cue": self.cue, "noise": self.np_random.uniform(-1000, 1000, 2).astype(np.float32)}

    def step(self, action):
        self.steps += 1
        info = {"matched": action == self.cue}
        return self.observe(), float("nan"), False, self.steps == 10, info


def matches(segment):
    return sum(info["matched"] for info in segment.infos)


def falling(segment):
    return -len(segment.actions)


def broken_teacher(segment):
    return {}["missing"]


def rewardless():
    return gymnasium.wrappers.TransformReward(gymnasium.make("CartPole-v1"), lambda _: 0.0)


def nan_observations():
    env = gymnasium.make("CartPole-v1")
    return gymnasium.wrappers.TransformObservation(env, lambda seen: seen * np.nan, env.observation_space)


_STEPS_TAKEN = itertools.count()


def crashing():
    """Takes its whole process with it, as a simulator's segmentation fault does."""
    env = gymnasium.make("CartPole-v1")
    return gymnasium.wrappers.TransformReward(env, lambda paid: os._exit(1) if next(_STEPS_TAKEN) > 150 else paid)


class Throttle(gymnasium.Env):
    """Faster is better up to a speed that random play never reaches, and much worse beyond it."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,))
    action_space = spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.speed, self.steps = 0.0, 0
        return np.float32([0]), {}

    def step(self, action):
        self.speed += 0.1 * (float(action[0]) - self.speed)
        self.steps += 1
        return np.float32([self.speed]), min(self.speed, 2 - 4 * self.speed), False, self.steps == 60, {}


class Runway(gymnasium.Env):
    """Pays only once the first action has been taken twelve times in a row, which unheld random play never does."""

    observation_space = spaces.Box(0, 1, (1,), np.float32)
    action_space = spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.run = self.steps = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.run, self.steps = (self.run + 1) * (action == 0), self.steps + 1
        return np.float32([min(1, self.run / 12)]), float(self.run >= 12), False, self.steps == 100, {}
