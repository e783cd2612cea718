"""Simulators with the troubles that people's have. They meet the world outside their process in a `folder`."""

import ctypes
import fcntl
import os
import time
from pathlib import Path

import numpy as np
from gymnasium import spaces

from tests.support.sights import Side

_STATE = {}


class Global(Side):
    """Its side is one for the whole process."""

    side = property(lambda _: _STATE["side"], lambda _, side: _STATE.update(side=side))


class OnDisk(Side):
    """Its side is one for the whole machine."""

    def __init__(self, folder):
        super().__init__()
        self.file = Path(folder, "side")

    side = property(lambda self: int(self.file.read_text()), lambda self, side: self.file.write_text(str(side)))


class GlobalGenerator(Side):
    """Its copies share NumPy's generator, and its episodes are numbered, neither of which does any harm."""

    episodes = 0

    def turn(self):
        self.side, self.episodes = np.random.randint(2), self.episodes + (self.steps == 0)
        return np.float32([self.side + self.episodes / 100])


class Unseeded(Side):
    def turn(self):
        self.np_random = np.random.default_rng()
        return super().turn()


class Aborting(Side):
    """It can be made once in a process's life, and a second try takes the process with it."""

    def __init__(self):
        if _STATE.setdefault("made", self) is not self:
            os._exit(3)
        super().__init__()


class Logged(Side):
    """It is a server with a port for each instance, and logs who holds which. With `ports=1` it is a single robot."""

    def __init__(self, folder, ports=99, pause=0.0, wait=False, instance=0, render_mode=None):
        self.port = Path(folder, f"port-{instance % ports}").open("w")  # noqa: SIM115
        fcntl.flock(self.port, fcntl.LOCK_EX | fcntl.LOCK_NB * (not wait))
        super().__init__(render_mode=render_mode)
        self.folder, self.pause, self.instance = folder, pause, instance
        self.log("+")

    def log(self, sign):
        with Path(self.folder, "log").open("a") as file:
            file.write(f"{sign}{self.instance}\n")

    def step(self, action):
        if self.pause:
            time.sleep(self.pause)
        return super().step(action)

    def close(self):
        self.log("-")
        self.port.close()

    @staticmethod
    def open_in(folder):
        """The instances that are open now."""
        entries = Path(folder, "log").read_text().split()
        return sorted(
            {int(entry[1:]) for entry in entries if entries.count(f"+{entry[1:]}") > entries.count(f"-{entry[1:]}")}
        )


class Troubled(Logged):
    """It does once what a file in its folder tells it to."""

    def step(self, action):
        for name, trouble in {"sleep": _sleep, "freeze": _freeze, "drop": _drop}.items():
            if (order := Path(self.folder, name)).exists():
                order.unlink()
                trouble()
        if Path(self.folder, "broken").exists():
            _drop()
        return super().step(action)


def _sleep():
    while True:
        try:
            time.sleep(1000)
        except Exception:
            continue


def _freeze():
    """It waits in native code that keeps the interpreter's lock, where no Python can run."""
    library, mutex = ctypes.PyDLL(None), ctypes.create_string_buffer(64)
    library.pthread_mutex_lock(mutex)
    library.pthread_mutex_lock(mutex)


def _drop():
    raise ConnectionResetError("the link is down")


class Flaky(Side):
    def step(self, action):
        if self.np_random.random() < 0.02:
            _drop()
        return super().step(action)


class Faulty(Side):
    def step(self, action):
        assert self.steps < 70
        return super().step(action)


class Tempting(Side):
    """A third action would pay best, but is legal only one time in three. `way` is how it says so."""

    action_space = spaces.Discrete(3)

    def __init__(self, way="info", **options):
        super().__init__(**options)
        self.way = way
        if way == "method":
            self.action_masks = lambda: self.legal.tolist()
        if way == "observation":
            self.observation_space = spaces.Dict(side=self.observation_space, action_mask=spaces.MultiBinary(3))

    def observe(self):
        self.legal = np.int8([1, 1, self.np_random.random() < 1 / 3])
        return (
            {"side": super().observe(), "action_mask": self.legal} if self.way == "observation" else super().observe()
        )

    def told(self):
        return {"action_mask": self.legal} if self.way == "info" else {}

    def reset(self, **options):
        return super().reset(**options)[0], self.told()

    def step(self, action):
        assert self.legal[action], "an illegal action"
        observation, reward, *ends, _ = super().step(action)
        return observation, 2.0 if action == 2 else reward, *ends, self.told()


class Crane(Side):
    """It is paid for a slide, a hook and twelve lamps that all follow the side. One hook at a time is out of use."""

    action_space = spaces.Dict(
        slide=spaces.Box(0, 4, (1,)), tools=spaces.Tuple([spaces.Discrete(3, start=1), spaces.MultiBinary(12)])
    )

    def action_masks(self):
        return np.int8([1, 1, self.steps % 2]), np.ones((12, 2), np.int8)

    def step(self, action):
        (hook, lamps), side = action["tools"], self.side
        assert action in self.action_space
        assert self.action_masks()[0][hook - 1], "an illegal action"
        reward = (1 - abs(action["slide"][0] / 4 - side) + (hook == 1 + side) + np.mean(lamps == side)) / 3
        observation, _, *rest = super().step(0)
        return observation, np.array([reward]), *rest


class Board(Side):
    """The side is which of twenty channels holds the one piece, wherever that lies."""

    observation_space = spaces.Box(0, 1, (6, 6, 20), np.int8)

    def observe(self):
        board = np.zeros((6, 6, 20), np.int8)
        board[(*self.np_random.integers(6, size=2), 7 + 9 * self.side)] = 1
        return board


class OldReset(Side):
    def reset(self):
        return super().reset()[0]


class OldStep(Side):
    def step(self, action):
        observation, reward, terminated, truncated, info = super().step(action)
        return observation, reward, terminated or truncated, info


class OldRender(Side):
    def __init__(self):
        super().__init__()

    def render(self, mode="human"):
        return super().render() if mode == "rgb_array" else None


class Mission(Side):
    observation_space = spaces.Dict(side=Side.observation_space, mission=spaces.Text(40))

    def observe(self):
        return {"side": super().observe(), "mission": "go to the door"}


class Segfaulting(Side):
    def step(self, action):
        return ctypes.string_at(0)
