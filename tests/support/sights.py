"""Environments that are seen and filmed in all the ways that people's are. A side is shown, and naming it pays 1."""

import os
import time

import gymnasium
import numpy as np
from gymnasium import spaces


class Side(gymnasium.Env):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    observation_space = spaces.Box(-1, 1, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, length=20, paint=None, mirrored=False, render_mode=None):
        self.length, self.paint, self.mirrored, self.render_mode = length, paint, mirrored, render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = self.right = 0
        return self.turn(), {}

    def turn(self):
        self.side = int(self.np_random.integers(2))
        return self.observe()

    def observe(self):
        return np.float32([self.side])

    def step(self, action):
        reward = float(np.array_equal(action, self.side ^ self.mirrored))
        self.steps, self.right = self.steps + 1, self.right + reward
        info = {"is_success": np.bool_(self.right > 0.8 * self.length), "right answers": self.right, "note": "text"}
        return self.turn(), reward, False, self.steps == self.length, info

    def render(self):
        picture = np.zeros((32, 32, 3), np.uint8)
        picture[8:24, 16 * self.side : 16 * self.side + 16] = 200
        return self.paint(picture) if self.paint else picture


class OtherSide(Side):
    pass


class Tightrope(Side):
    """It pays nothing, and naming the wrong side ends it."""

    metadata = Side.metadata | {"hint": "The longer walk is the better one."}

    def step(self, action):
        observation, reward, _, truncated, info = super().step(action)
        return observation, 0.0, not reward, truncated, info


class Shy(Side):
    """Like highway-env, it draws nothing if it takes the video driver to mean that nobody looks."""

    def render(self):
        return super().render() * (os.environ.get("SDL_VIDEODRIVER") != "dummy")


class Drifting(Side):
    """The side is the way that a bar moves, which no single picture tells."""

    observation_space = spaces.Box(0, 255, (40, 48, 3), np.uint8)
    column = 0

    def observe(self):
        self.column = (self.column + 6 * (2 * self.side - 1)) % 48
        picture = np.zeros((40, 48, 3), np.uint8)
        picture[10:30, self.column : self.column + 6] = 255
        return picture


class Unhurried(Drifting):
    """It leaves the processor to whatever else a test is waiting for."""

    def step(self, action):
        time.sleep(0.003)
        return super().step(action)


class TwoSenses(Side):
    """The side is whether a six-channel camera and a switch agree, which neither tells alone."""

    observation_space = spaces.Dict(
        {"camera": spaces.Box(0, 1, (36, 32, 6)), "arm": spaces.Dict({"switch": spaces.Discrete(2, start=1)})}
    )

    def observe(self):
        switch, picture = int(self.np_random.integers(2)), np.zeros((36, 32, 6), np.float32)
        picture[4:32, 4:28, 4 + (self.side ^ switch)] = 1
        return {"camera": picture, "arm": {"switch": 1 + switch}}


def seeing(space, observation):
    """A factory of environments that declare `space`, and always give `observation`."""
    return lambda: gymnasium.wrappers.TransformObservation(Side(), lambda _: observation, space)


def acting(space):
    return lambda: gymnasium.wrappers.TransformAction(Side(), lambda _: 0, space)
