"""Hopper, paid for the height of its hop and not for its speed, so that a scripted teacher can stand in for you."""

from typing import Any

import gymnasium

STANDING_HEIGHT = 1.25


class HighHop(gymnasium.Wrapper):
    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, _, terminated, truncated, _ = self.env.step(action)
        return observation, 10 * max(0.0, observation[0] - STANDING_HEIGHT), terminated, truncated, {}


def hopper(render_mode: str | None = None) -> gymnasium.Env:
    return HighHop(gymnasium.make("Hopper-v5", render_mode=render_mode))
