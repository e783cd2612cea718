"""Reading a run's demonstrations, wherever they come from, and drawing automatic labels from them."""

import contextlib
import dataclasses
import itertools
import os
from collections.abc import Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from actors.actor import random_candidates
from actors.recorded import FORMS, Recorded, record, segments_of
from actors.recording import Recording
from actors.stretches import Stretch, pack
from actors.task import Task
from rayward.config.schema import Config
from rayward.runs import datasets
from rayward_core.errors import BadInputError, naming
from rayward_core.experience import Chunk
from rayward_core.preferences import DEMONSTRATION, Label, Pair, Segment, pair_id
from rayward_core.user_code import blaming, load_function, names_a_function

USUAL_EPISODES = 10
MOST_STEPS, MOST_BYTES = 100_000, 512 << 20
FEWEST_LABELS, MOST_LABELS = 20, 60
RANDOM_PLAY_SHARE = 0.05
"""The random play that they are set against adds at most this share to the run's steps."""
LABELLER = "demonstrations"


@dataclass(frozen=True)
class Demonstrations:
    steps: Chunk | None = None
    pairs: list[Pair] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    notices: tuple[str, ...] = ()


NO_DEMONSTRATIONS = Demonstrations()


def gather(config: Config, task: Task, given: Any = None) -> Demonstrations:
    """`given` is what was asked for as run.demos, which counts if it is a Python object."""
    if not config.run.demos:
        return NO_DEMONSTRATIONS
    source = config.run.demos if given is None or isinstance(given, str | os.PathLike) else given
    if isinstance(source, str) and names_a_function(source) and not os.path.exists(source):
        source = load_function(source)
    stretches, steps, notices = list[Stretch](), 0, list[str]()
    most = min(MOST_STEPS, MOST_BYTES // task.spec.frame_bytes)
    with contextlib.closing(_episodes(source, config, task)) as episodes, blaming("reading the demonstrations"):
        for number, episode in enumerate(itertools.islice(episodes, config.run.demo_episodes or None), 1):
            if steps >= most:
                notices.append(f"The run takes the first {number - 1:,} demonstrations, which have {steps:,} steps.")
                break
            with naming(f"demonstration {number}"), blaming("reading it"):
                stretches.append(_stretch_of(episode, config, task))
            steps += len(stretches[-1].actions)
    if not stretches:
        raise BadInputError(f"{config.run.demos} holds no episode")
    pairs = list(_pairs(stretches, config, task)) if config.asks_teacher else []
    labels = [Label(pair.id, "first", LABELLER, scripted=True) for pair in pairs]
    return Demonstrations(pack(stretches, task.spec), pairs, labels, tuple(notices))


def _episodes(source: Any, config: Config, task: Task) -> Generator[Any, None, None]:
    if isinstance(source, str):
        dataset = datasets.read(source, task)
        dataset.task.check_body(task.record, source, config.run.across_tasks)
        # The same body may have been paid for something else.
        unpaid = {"rewards": None} if dataset.task.difference_from(task.record) else {}
        yield from (episode | unpaid for episode in dataset.episodes)
    elif callable(source) or hasattr(source, "predict"):
        with contextlib.closing(task.make_for_users()) as env:
            for number in range(config.run.demo_episodes or USUAL_EPISODES):
                with blaming("playing the demonstrations' policy"):
                    yield record(env, source, config.seed("demonstration", number))
    elif isinstance(source, Iterable) and not isinstance(source, Mapping):
        yield from source
    else:
        raise BadInputError(f"demos takes a Minari dataset, a policy, or a list of episodes, each as {FORMS}")


def _stretch_of(given: Any, config: Config, task: Task) -> Stretch:
    episode = given if isinstance(given, Recorded) else Recorded.of(given, task)
    stretch, rules = episode.stretch(task), config.env
    rewards = np.sign(stretch.rewards) if rules.clip_rewards else np.array(stretch.rewards)
    rewards[-1] -= rules.end_penalty * episode.terminated
    if config.run.reward != "env":
        # The true reward never reaches a preference run, and no dataset says what part of it a teacher would see.
        rewards[:] = 0 if config.learns_reward else np.nan
    if len(episode.observations) == len(episode.actions) and not episode.terminated:
        rewards[-1] = np.nan
    return dataclasses.replace(stretch, rewards=list(rewards))


def _pairs(stretches: list[Stretch], config: Config, task: Task) -> Iterator[Pair]:
    """Each sets a demonstrated segment before one of the untrained agent (Ibarz et al. 2018)."""
    length, rng = config.labeling.segment_steps, np.random.default_rng(config.seed("demonstrations"))
    shown: list[Segment] = [segment for stretch in stretches for segment in segments_of(stretch, task, length)]
    count = min(MOST_LABELS, max(FEWEST_LABELS, config.labeling.labels // 2))
    affordable = max(2, min(count, int(RANDOM_PLAY_SHARE * config.run.steps / length)))
    played = random_candidates(task, config.actors, Recording(length), affordable, config.seed("untrained"))
    for place, other in zip(np.resize(rng.permutation(len(shown)), count), itertools.cycle(played)):
        segments = shown[place], other.segment
        yield Pair(pair_id(segments, rng.bytes(16)), segments, DEMONSTRATION, 0)
