import gymnasium
import numpy as np
import pytest

import rayward
from actors.actor import Actor, Assignment
from actors.cameras import photograph
from actors.recording import Recording
from actors.settings import ActorSettings
from rayward.launch.compose import compose
from rayward.runs.folder import RunFolder
from rayward_core.preferences import Needs
from tests.support.inline import train_inline


def test_sac_swings_the_pendulum_up_and_the_learned_reward_ranks_as_the_true_one(tmp_path):
    assert train_inline("Pendulum-v1", tmp_path, {"labeling.teacher": "eye"})["eval_return"] > -250
    env = rayward.load_reward(tmp_path).wrap(gymnasium.make("Pendulum-v1"))
    steps = [env.reset(seed=seed) and env.step(np.float32([0])) for seed in range(100)]
    assert np.corrcoef([(paid, info["env_reward"]) for _, paid, *_, info in steps], rowvar=False)[0, 1] > 0.8


@pytest.mark.parametrize(
    ("env", "algo", "reward", "steps", "least"),
    [
        ("CartPole-v1", "a2c", "preferences", 100_000, 200),
        ("CartPole-v1", "ppo", "preferences", 60_000, 300),
        ("InvertedPendulum-v5", "trpo", "env", 100_000, 200),
    ],
)
def test_policy_gradients_learn(tmp_path, env, algo, reward, steps, least):
    settings = {"run.algo": algo, "run.reward": reward, "labeling.teacher": "oracle", "run.steps": steps}
    assert train_inline(env, tmp_path, settings | {"run.eval_episodes": 5})["eval_return"] > least


def test_the_score_is_given_with_and_without_what_the_teacher_cannot_see(tmp_path):
    summary = train_inline("Reacher-v5", tmp_path, {"run.reward": "visible", "run.steps": 600, "run.eval_episodes": 1})
    policy, distances = rayward.load_policy(tmp_path), 0
    observation, _ = (env := policy.make_env()).reset(seed=RunFolder.open(tmp_path).read_config().seed("evaluation", 0))
    for _ in range(50):
        observation, *_, info = env.step(policy(observation))
        distances += info["reward_dist"]
    assert summary["eval_return"] < summary["eval_visible_return"] == pytest.approx(distances, abs=1e-3)


def test_a_bodys_teacher_sees_no_torque_cost_and_a_penalty_for_the_fall():
    config, task = compose("Hopper-v5", {"run.preset": "christiano"})
    actor = Actor(
        task, ActorSettings(envs=1), None, seed=0, recording=Recording(200, Needs(true_rewards=True, playback=True))
    )
    (candidate,) = actor.collect(Assignment(200, segments=1))[2]
    seen = np.array([info["reward_forward"] + info["reward_survive"] for info in candidate.playback.infos])
    seen[-1] -= config.env.end_penalty
    assert candidate.segment.terminated
    assert candidate.true_rewards == pytest.approx(seen)


def test_a_bodys_clip_is_drawn_from_its_joints_and_shows_what_a_live_picture_would():
    _, task = compose("Hopper-v5", {})
    camera = task.camera()
    with task.make(render=True) as env:
        env.reset(seed=3)
        first = photograph(env)
        for _ in range(25):
            env.step(np.ones(3))
        env.unwrapped.set_state(env.unwrapped.data.qpos, env.unwrapped.data.qvel)
        live, pose = photograph(env), camera.pose(env)
    assert not camera.costly_poses
    assert abs(camera.picture(pose).astype(int) - live).mean() < 0.2 < abs(first.astype(int) - live).mean()


@pytest.mark.parametrize("body", ["Hopper", "Walker2d", "HalfCheetah", "Ant", "Swimmer"])
def test_a_body_that_has_run_far_is_still_in_the_picture(body):
    _, task = compose(f"{body}-v5", {})
    with task.make() as env:
        pose = env.unwrapped.init_qpos.copy()
    pose[0] = 15
    blue, _, red = task.camera().picture(pose).astype(int).T
    assert (red > blue + 30).sum() > 200, "the bodies are tan, and nothing else is"
