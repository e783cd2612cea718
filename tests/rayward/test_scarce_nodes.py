"""What a run does when nodes are short, with roles in this process that only say which node they are on."""

import threading

import pytest

from rayward.launch import preflight, resumption
from rayward.launch.compose import compose
from rayward.runs.checkpoints import HeadStart
from rayward.runs.folder import RunFolder
from rayward.supervisor.pacer import Counters
from rayward.supervisor.replay_flow import ReplayFlow
from rayward.supervisor.run import Run
from tests.support.inline import UNPROBED, InlineWorkers, train_inline

SETTINGS = UNPROBED | {"run.reward": "env", "run.steps": 400, "run.eval_episodes": 1}


class Nodes(InlineWorkers):
    def remove(self, worker):
        self.workers.remove(worker)


@pytest.fixture
def spread():
    """The learner and the shard are on A, and the fourth actor has no node yet."""
    job, counters = preflight.check(*compose("CartPole-v1", SETTINGS)), Counters(actors=6)
    flow = ReplayFlow(job, group := Nodes(job), counters, HeadStart())
    for worker, node in zip([flow.learner, *flow.replay.shards, *flow.actors], "AABCA-CB", strict=True):
        worker.process = {"node": node} if node != "-" else None
    return flow, group, counters


@pytest.mark.parametrize(("actors", "nodes"), [(5, "ABBCC"), (3, "ABB"), (1, "A")])
def test_scaling_down_empties_whole_nodes(spread, actors, nodes):
    flow, _, counters = spread
    counters.actors = actors
    flow.scale()
    assert "".join(actor.process["node"] for actor in flow.actors) == nodes


def test_busy_actors_make_way_for_another_role_and_come_back(spread):
    flow, group, _ = spread
    for actor in flow.actors:
        actor.in_flight = 1
    for most, count in ((2, 2), (99, 6)):
        group.most_actors = most
        flow.scale()
        assert len(flow.actors) == count


def test_a_resumed_run_that_is_stopped_before_its_roles_are_ready_keeps_its_checkpoint_and_replay(tmp_path):
    def checkpoint():
        return {file.name: file.read_bytes() for file in folder.checkpoints.rglob("*.safetensors")}

    train_inline("CartPole-v1", tmp_path / "run", SETTINGS | {"run.keep_replay": True})
    job, before = resumption.plan(folder := RunFolder.open(tmp_path / "run"), {"run.steps": 800}), checkpoint()
    (stop := threading.Event()).set()
    run = Run(job, InlineWorkers(job), folder, None, stop)
    assert (run.train(print), run.status()["env_steps"], checkpoint()) == (False, 400, before)
    assert "0.safetensors" in before
