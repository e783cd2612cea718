"""A person's first questions, which don't wait for Ray."""

import contextlib
import dataclasses
import threading

import pytest

from rayward.launch import demonstrations, preflight
from rayward.launch.compose import compose
from rayward.launch.new_run import create_run
from rayward.launch.opening import opening_pairs
from rayward.runs.folder import RunFolder
from rayward.runs.labels import open_ledger
from rayward.supervisor.main import Supervisor
from rayward.supervisor.surroundings import Surroundings
from rayward_core.errors import RaywardError
from tests.support import sights
from tests.support.browsing import client
from tests.support.inline import UNPROBED
from tests.support.processes import QUICK, eventually, link_of, read_json, started


def job_of(env, settings):
    return preflight.check(*compose(env, UNPROBED | settings))


@pytest.mark.parametrize("env", ["Pendulum-v1", "Hopper-v5"])
def test_they_are_filmed_pairs_of_segments_that_all_differ(env):
    pairs = list(opening_pairs(job_of(env, {})))
    assert [(len(pair.clips), pair.selector, pair.step) for pair in pairs] == [(2, "contrast", 0)] * 2
    assert len({segment.frames.tobytes() for pair in pairs for segment in pair.segments}) == 4


def test_they_keep_within_the_labels_that_are_due_up_front():
    assert len(list(opening_pairs(job_of("Pendulum-v1", {"labeling.labels": 1})))) == 1


def test_there_are_none_for_a_script_a_resumed_run_or_an_environment_that_may_crash():
    assert not list(opening_pairs(job_of("Pendulum-v1", {"labeling.teacher": "oracle"})))
    assert not list(opening_pairs(dataclasses.replace(job_of("Pendulum-v1", {}), first_step=1)))
    assert not list(opening_pairs(job_of(f"{sights.__file__}:Tightrope", {})))


def test_a_run_that_is_resumed_before_its_first_step_does_not_get_them_again(tmp_path):
    job = job_of("Pendulum-v1", {})
    folder = create_run(job, tmp_path / "run", 0, demonstrations.gather(job.config, job.task, None))
    pairs = list(opening_pairs(job))

    def no_ray():
        eventually(lambda: not any("first questions" in thread.name for thread in threading.enumerate()))
        raise RaywardError("no Ray")

    for pair in pairs:
        assert Supervisor(folder, job, Surroundings(), [pair]).supervise(no_ray)["error"] == "no Ray"
    with contextlib.closing(open_ledger(folder)) as ledger:
        assert list(ledger.pairs) == [pairs[0].id]


def test_one_can_be_answered_before_any_step_and_counts_towards_the_budget(tmp_path):
    with started("train", "CartPole-v1", "--out", run := tmp_path / "run", "--labels", 6, "--steps", 2000, *QUICK):
        answered_at = []

        def answer():
            for question in (state := page.get("api/state").json())["questions"][:1]:
                answered_at.append(read_json(run / "summary.json")["env_steps"])
                page.post("api/answers", json={"question": question["id"], "answer": "left"})
            return not state["left"]

        with client(link_of(run)) as page:
            eventually(answer)
        eventually(lambda: read_json(run / "summary.json")["state"] == "finished")
    with contextlib.closing(open_ledger(RunFolder.open(run))) as ledger:
        assert (answered_at[0], len(answered_at), len(ledger.pairs)) == (0, 6, 6)
