"""The pacer drives a model of the roles, whose work ends in a random order."""

import itertools
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayward.config import schema
from rayward.supervisor import schedule
from rayward.supervisor.pacer import CHUNKS_PER_SECOND, Counters, chunk_size, pace
from rayward.supervisor.schedule import Extension


class World:
    def __init__(self, layer, seed=0, decisive_share=1.0, steps_per_segment=5):
        self.config, self.rng = schema.build(layer), random.Random(seed)
        self.counters = Counters(actors=self.config.actors.count)
        self.decisive_share, self.steps_per_segment = decisive_share, steps_per_segment
        self.work = []
        self.teacher_is_away, self.mishaps = False, 0

    def busy(self, role):
        return sum(name == role for name, _ in self.work)

    def hand_out(self):
        counters = self.counters
        while True:
            grants = pace(self.config, counters)
            assert min(grants.steps, grants.samples, grants.questions) >= 0
            if grants.searching:
                counters.begin_again(self.config)
            if grants.samples and self.busy("learn") < 2:
                counters.begin_learning()
                counters.samples_granted += grants.samples
                self.work.append(("learn", grants.samples))
            elif grants.questions and not self.busy("ask"):
                assert counters.segments >= 2
                counters.asked += grants.questions
                self.work.append(("ask", grants.questions))
            elif (grants.fit or grants.rescore) and not self.busy("fit") + self.busy("rescore"):
                self.work.append(("rescore", 0) if grants.rescore else ("fit", counters.unfitted))
            elif grants.steps and self.busy("collect") < counters.actors:
                if self.config.on_policy and grants.learning:
                    counters.begin_learning()
                counters.steps_granted += grants.steps
                self.work.append(("collect", grants.steps))
            else:
                return grants

    def finish(self, name, amount):
        counters = self.counters
        counters.busy_seconds += 1
        if name == "collect":
            counters.steps += amount
            new = counters.steps // self.steps_per_segment - counters.segments
            counters.segments += new
            counters.fresh_segments += new
        elif name == "learn":
            counters.samples += amount
        elif name == "ask":
            counters.fresh_segments = max(0, counters.fresh_segments - 2 * amount)
            self.work += [("answer", 1)] * amount
        elif name == "answer":
            counters.answered += 1
            counters.unfitted += 1
            counters.decisive += self.rng.random() < self.decisive_share
        elif name == "fit":
            counters.unfitted -= amount
            counters.fitting_seconds += 1
            counters.replay_stale = True
        else:
            counters.rescoring_seconds += 1
            counters.replay_stale, counters.replay_scored = False, True

    def mishap(self):
        """Some work is lost, or all of replay with it, or the actors are scaled."""
        counters, kind = self.counters, self.rng.choice(["collect", "learn", "ask", "fit", "replay", "scale"])
        if job := next((job for job in self.work if job[0] == kind), None):
            self.work.remove(job)
            counters.steps_granted -= job[1] * (kind == "collect")
            counters.samples_granted -= job[1] * (kind == "learn")
            counters.asked -= job[1] * (kind == "ask")
        elif kind == "replay" and not self.config.on_policy:
            counters.refill()
        elif kind == "scale":
            counters.actors = self.rng.randint(1, 9)

    def run(self, check=lambda: None):
        """Until nothing more can happen. Returns the last grants."""
        for _ in range(100_000):
            if self.rng.random() < self.mishaps:
                self.mishap()
            grants = self.hand_out()
            check()
            ready = [job for job in self.work if not (self.teacher_is_away and job[0] == "answer")]
            if not ready:
                return grants
            self.work.remove(job := self.rng.choice(ready))
            self.finish(*job)
        raise AssertionError("the run never ends")


layers = st.fixed_dictionaries(
    {
        "run.reward": st.sampled_from(["preferences"] * 4 + ["env"]),
        "run.steps": st.integers(1, 1500),
        "actors.count": st.integers(1, 4),
        "actors.envs": st.integers(1, 4),
        "actors.chunk_steps": st.integers(4, 40),
        "learner.batch_size": st.sampled_from([1, 32, 1024]),
        "labeling.teacher": st.sampled_from(["human", "oracle"]),
        "labeling.labels": st.integers(1, 80),
        "labeling.upfront": st.sampled_from([0.01, 0.25, 1.0]),
        "labeling.last_label_at": st.sampled_from([0.05, 0.8, 1.0]),
        "labeling.rate_halving_steps": st.sampled_from([0, 100]),
        "pacer.warmup_steps": st.integers(1, 600),
        "pacer.samples_per_insert": st.sampled_from([0.01, 0.7, 8, 64]),
        "pacer.label_round": st.integers(1, 30),
        "pacer.label_margin": st.integers(0, 30),
        "pacer.fitter_share": st.sampled_from([0.001, 0.3, 1.0]),
    }
)


@settings(max_examples=500)
@given(layers, st.integers(0, 9), st.sampled_from([0, 0.03, 1]), st.sampled_from([1, 25, 400]))
def test_every_run_comes_to_its_end_within_its_limits(layer, seed, decisive_share, steps_per_segment):
    world = World(layer, seed, decisive_share, steps_per_segment)
    config, counters = world.config, world.counters
    rate, batch = config.pacer.samples_per_insert, config.learner.batch_size
    chunk = config.actors.envs * config.actors.chunk_steps

    def check():
        assert counters.asked <= config.labeling.labels
        if counters.learning_from is not None:
            assert counters.learning_from >= schedule.warmup_steps(config)
            assert counters.replay_scored or not config.learns_reward
            lead = counters.steps - counters.learning_from - counters.samples / rate
            assert -batch / rate <= lead <= (2 * config.actors.count + 1) * chunk + batch / rate

    assert world.run(check).finished
    assert counters.steps == config.run.steps
    if counters.learning_from is not None:
        assert counters.samples == pytest.approx((counters.steps - counters.learning_from) * rate, abs=batch)
    if counters.decisive and counters.segments >= 2:
        assert (counters.answered, counters.unfitted) == (config.labeling.labels, 0)
        assert counters.learning_from is not None


@settings(max_examples=300)
@given(layers, st.integers(0, 9), st.sampled_from(["dqn", "trpo"]))
def test_every_run_comes_to_its_end_through_losses_and_scaling(layer, seed, algo):
    world = World(layer | {"run.algo": algo}, seed)
    config, counters, world.mishaps = world.config, world.counters, 0.3

    def check():
        assert counters.asked <= config.labeling.labels
        assert world.busy("collect") <= 1 or not config.on_policy, "a round is under one policy"
        if counters.learning_from is not None:
            assert counters.learning_from >= counters.filled_from + schedule.warmup_steps(config)

    assert world.run(check).finished
    assert counters.steps == config.run.steps
    assert counters.samples == counters.samples_granted


USUAL = {"run.steps": 20_000, "labeling.labels": 200}


def test_the_agent_waits_for_a_teacher_who_is_away_and_says_so():
    world = World(USUAL)

    def leave():
        world.teacher_is_away = world.counters.answered >= 100

    assert world.run(leave).waiting_for == "labels"
    assert 100 < schedule.labels_due(world.config, world.counters.steps, Extension()) <= 100 + 16 + 3
    world.teacher_is_away = False
    assert world.run().finished


def test_without_a_margin_the_agent_does_not_wait():
    world = World(USUAL | {"pacer.label_margin": 0})
    world.run(lambda: setattr(world, "teacher_is_away", world.counters.answered >= 60))
    assert world.counters.steps == 20_000


def test_ties_alone_keep_the_budget_and_train_nothing():
    world = World(USUAL, decisive_share=0)
    assert world.run().finished
    assert (world.counters.answered, world.counters.samples, world.counters.fitting_seconds) == (50, 0, 0)


def test_a_run_of_ties_waits_for_a_teacher_who_is_away():
    world = World(USUAL, decisive_share=0)
    assert world.run(lambda: setattr(world, "teacher_is_away", world.counters.answered >= 25)).waiting_for == "labels"
    assert world.counters.steps < 4000


def test_a_first_preference_after_many_ties_begins_the_run_again_with_no_flood_of_questions():
    world = World(USUAL, decisive_share=0)
    counters, asked = world.counters, {}

    def note():
        world.decisive_share = float(counters.steps >= 8000)
        asked[counters.steps] = counters.asked

    assert world.run(note).finished
    began = counters.extension.began
    assert began == pytest.approx(8000, abs=1000)
    assert counters.learning_from == pytest.approx(began + 2000, abs=600)
    assert asked[counters.learning_from] == pytest.approx(asked[began] + (200 - asked[began]) / 4, abs=8)
    assert schedule.epsilon(world.config, began, counters.extension) == 1
    assert counters.answered == 200


@pytest.mark.parametrize("labels", [4, 60, 1100])
def test_a_run_of_ties_keeps_asking_so_that_an_unlucky_start_is_not_the_end(labels):
    config = schema.build({"run.steps": 300_000, "labeling.labels": labels})
    due = [schedule.labels_due_while_tied(config, step) for step in (100, 2000, 300_000)]
    assert due[0] < due[1] < due[2] <= labels / 2


def test_a_quarter_of_the_labels_come_up_front_and_the_rate_then_halves_as_in_the_paper():
    layer = {"run.steps": 10**7, "labeling.labels": 10**5, "labeling.rate_halving_steps": 2 * 10**6}
    config = schema.build(layer | {"pacer.warmup_steps": 1000, "labeling.last_label_at": 1.0})

    def rate(step):
        return schedule.labels_due(config, 1000 + step + 20_000, Extension()) - schedule.labels_due(
            config, 1000 + step, Extension()
        )

    assert [schedule.labels_due(config, step, Extension()) for step in (1000, 10**7)] == [25_000, 10**5]
    assert rate(2 * 10**6) / rate(0) == pytest.approx(0.5, abs=0.01)


def test_after_an_extension_labels_and_the_step_size_go_on_from_where_they_were():
    before, after = schema.build(USUAL), schema.build({"run.steps": 40_000, "labeling.labels": 300})
    since = schedule.extension_at(before, 20_000, Extension())
    assert [schedule.labels_due(after, step, since) for step in (20_000, 28_000, 36_000)] == [200, 250, 300]
    rates = [schedule.learning_rate(after, step, since) for step in range(20_000, 40_001, 200)]
    assert rates[0] == rates[-1] == schedule.learning_rate(before, 20_000, Extension()) == pytest.approx(4e-5)
    assert max(abs(later - earlier) for earlier, later in itertools.pairwise(rates)) < 2.1e-5


def test_the_last_checks_are_asked_even_with_no_segment_in_the_pool():
    config = schema.build({"labeling.labels": 60, "labeling.progress_share": 0.1, "run.steps": 9000})
    due = [schedule.labels_due(config, step, schedule.Extension()) for step in (2000, 8999, 9000)]
    assert due == [15, 54, 60]
    resumed = Counters(steps=9000, steps_granted=9000, asked=54, answered=54, decisive=50, checks_owed=6)
    assert (pace(config, resumed).questions, pace(config, resumed).finished) == (6, False)


@given(st.integers(1, 4096), st.floats(0, 1e6))
def test_chunks_grow_with_many_quick_actors_so_that_the_supervisor_gets_no_more_of_them(actors, speed):
    config = schema.build({"run.steps": 10**12, "replay.capacity": 10**8})
    size = chunk_size(config, Counters(actors=actors, steps_per_second=speed))
    assert config.chunk <= size <= actors * config.chunk
    assert speed / size <= CHUNKS_PER_SECOND or size == actors * config.chunk
    for bound in ({"run.steps": 10_000}, {"replay.capacity": 10_000}, {"run.reproducible": True}):
        bounded = schema.build(schema.settings_of(config) | bound)
        assert chunk_size(bounded, Counters(actors=actors, steps_per_second=speed)) == config.chunk


def test_a_long_first_fit_does_not_keep_the_fitter_from_the_next_round():
    config = schema.build(USUAL | {"pacer.label_round": 10, "pacer.label_margin": 100, "pacer.fitter_share": 0.3})
    counters = Counters(steps=4000, steps_granted=4000, asked=60, answered=60, decisive=60, unfitted=10)
    counters.replay_scored, counters.fitting_seconds, counters.busy_seconds = True, 60, 100
    counters.begin_learning()
    assert pace(config, counters).fit
    counters.fitting_seconds += 30
    assert not pace(config, counters).fit
    counters.refill()
    counters.begin_learning()
    assert counters.first_fitting_seconds == 60
