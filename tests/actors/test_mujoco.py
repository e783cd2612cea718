import importlib.util
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.mujoco.inverted_pendulum_v5 import InvertedPendulumEnv

from actors.actor import Actor, Assignment
from actors.cameras import photograph
from actors.recording import Recording
from actors.settings import ActorSettings
from rayward.launch.compose import compose
from rayward_core.preferences import Needs

pytestmark = pytest.mark.filterwarnings("ignore:.*out of date")
BODIES = ["Hopper", "Walker2d", "HalfCheetah", "Ant", "Swimmer", "Humanoid", "HumanoidStandup", "Reacher"]


def rewards_of(env, reward):
    _, task = compose(env, {"run.reward": reward, "env.end_penalty": 0})
    actor = Actor(task, ActorSettings(envs=1), None, seed=0, recording=Recording(5, Needs()))
    return actor.collect(Assignment(5, segments=1))[1].rewards[:5]


@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize("body", BODIES)
def test_no_bodys_teacher_or_control_sees_the_torque_cost(body, version):
    """The bodies' own formula is the witness: a cost of some weight times the squared torques."""
    weights = {"Hopper": 1e-3, "Walker2d": 1e-3, "Ant": 0.5, "Swimmer": 1e-4, "Reacher": 1.0}
    config, task = compose(f"{body}-v{version}", {"env.end_penalty": 0})
    recording = Recording(5, Needs(true_rewards=True, playback=True))
    actor = Actor(task, ActorSettings(envs=1), None, seed=0, recording=recording)
    (candidate,) = actor.collect(Assignment(5, segments=1))[2]
    own, control = (rewards_of(f"{body}-v{version}", reward) for reward in ("env", "visible"))
    costs = weights.get(body, 0.1) * np.square(candidate.playback.actions).sum(1)
    assert candidate.true_rewards - own == pytest.approx(costs, rel=0.02, abs=1e-5)
    assert control == pytest.approx(candidate.true_rewards)
    assert task.family.notices(task, config.learns_reward) == []


def test_a_key_that_hides_nothing_is_pointed_out():
    _, task = compose("InvertedPendulum-v5", {"env.unseen_rewards": ["reward_ctlr"]})
    assert "reward_ctlr" in task.family.notices(task, True)[0]


class OwnBody(InvertedPendulumEnv):
    pass


def watched(render_mode="rgb_array"):
    return gymnasium.wrappers.AddRenderObservation(OwnBody(render_mode="rgb_array", width=40, height=40))


@pytest.mark.parametrize("factory", [OwnBody, watched])
def test_a_users_body_draws_the_same_after_another_has_been_opened_and_closed(monkeypatch, factory):
    monkeypatch.setenv("MUJOCO_GL", "osmesa")
    _, task = compose(factory, {})
    with task.make(render=True) as env:
        env.reset(seed=0)
        before = photograph(env)
        with task.make(render=True) as other:
            other.reset(seed=1)
            photograph(other)
            assert np.array_equal(photograph(env), before)
        del other
        assert np.array_equal(photograph(env), before)
    assert before.std() > 10


def test_the_warm_up_gives_a_hopper_episodes_that_are_long_enough_to_see_and_to_tell_apart():
    config, task = compose("Hopper-v5", {})
    episodes = Actor(task, config.actors, None, seed=0).collect(Assignment(5000))[0].episodes
    short, long = np.quantile([episode.steps * task.step_seconds for episode in episodes], [0.25, 0.9])
    assert long > max(0.7, 3 * short)


@pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="only torch's CUDA build has an LLVM of its own")
def test_torchs_compiler_loads_after_a_body_has_been_filmed(monkeypatch):
    monkeypatch.delenv("MUJOCO_GL", raising=False)
    code = "from rayward.launch.compose import compose; compose('Hopper-v5', {})[1].camera(); import torch._dynamo"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
