"""A two-joint arm with no reward function, and a scripted teacher who wants its hand on the target."""

from typing import Any, ClassVar

import cv2
import gymnasium
import numpy as np
from gymnasium import spaces

from rayward_core.preferences import Playback

LINK = 0.5
PIXELS = 240
HINT = "The hand is the orange gripper, and its target is the red ball."
GRIPPER = np.array([1 + 0.7j, 0.1 + 1j, -0.6, 0.1 - 1j, 1 - 0.7j])
"""Its outline in the complex plane, open towards the right."""


class Arm(gymnasium.Env):
    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 20, "hint": HINT}
    observation_space = spaces.Dict({name: spaces.Box(-2, 2, (2,)) for name in ("elbow", "hand", "to_target")})
    action_space = spaces.Box(-0.25, 0.25, (2,))

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        super().reset(seed=seed)
        self.angles, self.target = self.np_random.uniform(-np.pi, np.pi, 2), self.np_random.uniform(-0.6, 0.6, 2)
        self.steps = 0
        return self.observe(), {}

    def step(self, action: np.ndarray) -> tuple[dict, float, bool, bool, dict]:
        self.angles += action
        self.steps += 1
        return self.observe(), 0.0, False, self.steps == 60, {}

    def observe(self) -> dict[str, np.ndarray]:
        directions = self.angles.cumsum()
        elbow, hand = (LINK * np.stack([np.cos(directions), np.sin(directions)], axis=1)).cumsum(0)
        return {"elbow": elbow, "hand": hand, "to_target": self.target - hand}

    def render(self) -> np.ndarray:
        seen, picture = self.observe(), np.full((PIXELS, PIXELS, 3), 255, np.uint8)
        points = (np.array([(0, 0), seen["elbow"], seen["hand"], self.target]) / 2.6 + 0.5) * PIXELS
        cv2.circle(picture, points[3].astype(int), 9, (220, 60, 50), -1, cv2.LINE_AA)
        cv2.polylines(picture, [points[:3].astype(np.int32)], False, (40, 70, 120), 6, cv2.LINE_AA)
        for joint in points[:2]:
            cv2.circle(picture, joint.astype(int), 7, (40, 70, 120), -1, cv2.LINE_AA)
        fingers = complex(*points[2]) + 13 * np.exp(1j * self.angles.sum()) * (GRIPPER + 0.6)
        outline = np.stack([fingers.real, fingers.imag], axis=1).astype(np.int32)
        return cv2.polylines(picture, [outline], False, (240, 150, 20), 5, cv2.LINE_AA)


def on_target(segment: Playback) -> float:
    return -sum(float(np.linalg.norm(seen["to_target"])) for seen in segment.observations)
