"""These run only where there is a GPU. They need no Ray: pytest --noconftest tests/gpu"""

from dataclasses import replace

import numpy as np
import pytest
import torch

import rayward
from actors.stretches import Stretch, pack
from learner.algorithms.table import ALGORITHMS
from learner.base import learner_class
from learner.settings import LearnerSettings
from rayward_core.specs import MASK, WHOLE, Part, TaskSpec
from replay_server.settings import ReplaySettings
from replay_server.shard import Shard
from tests.support.inline import resume_inline, train_inline

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

SCREEN = TaskSpec.plain("image", (1, 24, 20), actions=3, stack=4)
BODY = TaskSpec.plain("vector", (5,), actions=2, continuous=True)
MASKED = TaskSpec((Part(WHOLE, "index", (1,), 6),), 3, 1, False, (), True)
MIXED = TaskSpec((Part("eye", "image", (3, 16, 16)), Part("arm", "vector", (4,))), 7, 2, True, (2, 3))
STEADY = {"follow_inputs": True, "unit_weights": True}
SAC = STEADY | {"scale_rewards": True, "target_period": 2, "target_mix": 0.1}
CASES = {
    "dqn": ("dqn", SCREEN, {"target_period": 5}),
    "dqn with rmsprop": ("dqn", SCREEN, {"optimiser": "rmsprop", "double": False}),
    "dqn for a game": ("dqn", SCREEN, {"value_bins": 41, "sees_changes": True, "advantage_learning": 0.9}),
    "dqn with masks": ("dqn", MASKED, STEADY),
    "sac": ("sac", BODY, SAC),
    "sac with a rare policy step": ("sac", MIXED, SAC | {"policy_period": 3}),
    "sac with an anchor": ("sac", BODY, SAC | {"anchor_updates": 12}),
    **{
        f"{algo} on {name}": (algo, spec, {})
        for algo in ("ppo", "a2c", "trpo")
        for name, spec in {"a screen": SCREEN, "a body": BODY, "masks": MASKED, "mixed spaces": MIXED}.items()
    },
}
RATES = (2**-10, 2**-12, 2**-9, 2**-13)
"""These are the same numbers in fp32, in which a graph reads them."""


def noise(spec, steps=130):
    rng, frames = np.random.default_rng(0), spec.blank_frames(steps + spec.stack)
    for part in spec.fields:
        column = spec.arrays(frames)[part.name]
        column[:] = True if part.name == MASK else rng.random(column.shape) * (part.states or 255)
    actions = rng.random((steps, *spec.action_shape)) * (1 if spec.continuous else spec.actions)
    return pack([Stretch(list(frames), list(actions), list(rng.random(steps)), [1.0] * steps)], spec)


def learner_for(case, **options):
    algo, spec, own = CASES[case]
    settings = replace(LearnerSettings(batch_size=16, device="cuda", epochs=2), **own | options)
    return learner_class(ALGORITHMS[algo])(spec, settings, 0)


def train(learner, case):
    """Gives the state that the same calls leave, and the last one's metrics."""
    algo, spec, _ = CASES[case]
    chunk, replay = noise(spec), Shard(spec, ReplaySettings(capacity=1000), 100, 0.9, seed=0)
    replay.add(chunk)
    torch.manual_seed(0)
    for rate in RATES:
        if ALGORITHMS[algo].data == "rounds":
            report, _ = learner.learn(rate, chunk)
            learner.catch_up()
        else:
            report, *_ = learner.learn(replay.sample(128, 1.0), rate)
    return learner.get_state(), report.metrics


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("case", CASES)
def test_graphs_learn_what_eager_torch_does_and_a_restored_learner_repeats_itself(case, precision):
    captured, eager = (learner_for(case, precision=precision, cuda_graphs=graphs) for graphs in (True, False))
    start = captured.get_state()
    (state, metrics), (expected, expected_metrics) = train(captured, case), train(eager, case)
    np.testing.assert_equal(state, expected)
    assert metrics.keys() == expected_metrics.keys()
    assert np.isfinite(list(metrics.values())).all()
    captured.set_state(start)
    np.testing.assert_equal(train(captured, case)[0], state)


@pytest.mark.parametrize("case", ["dqn with rmsprop", "dqn with masks", "a2c on a screen", "a2c on mixed spaces"])
def test_in_fp32_it_learns_what_the_cpu_does(case):
    states = [train(learner_for(case, precision="fp32", device=device), case)[0] for device in ("cuda", "cpu")]
    for name in (name for name in states[0] if name.startswith("network")):
        np.testing.assert_allclose(states[0][name], states[1][name], atol=2e-3, err_msg=name)


@pytest.mark.parametrize("preset", ["fast", "christiano"])
def test_a_game_is_taught_on_the_gpu_resumed_and_played_on_the_cpu(tmp_path, preset):
    short = {"run.preset": preset, "run.steps": 3000, "run.eval_episodes": 1, "pacer.warmup_steps": 1500}
    taught = {"labeling.teacher": "oracle", "labeling.labels": 40, "reward_model.first_epochs": 2}
    torch.cuda.reset_peak_memory_stats()
    first = train_inline("ALE/SpaceInvaders-v5", tmp_path / "run", short | taught)
    assert torch.cuda.max_memory_allocated() > torch.cuda.memory_allocated()
    assert resume_inline(tmp_path / "run", {"run.steps": 4000})["updates"] > first["updates"] > 0
    policy = rayward.load_policy(tmp_path / "run")
    observation, _ = (env := policy.make_env()).reset(seed=0)
    assert env.action_space.contains(policy(observation))
    assert np.isfinite(rayward.load_reward(tmp_path / "run")(observation, 0))


def test_a_pendulum_is_swung_up(tmp_path):
    settings = {"run.reward": "env", "learner.device": "cuda", "learner.cuda_graphs": True, "run.steps": 20_000}
    assert train_inline("Pendulum-v1", tmp_path / "run", settings)["eval_return"] > -300
