"""dm_control and Meta-World."""

import subprocess
import sys

import numpy as np
import pytest

from actors.actor import Actor, Assignment
from actors.cameras import photograph
from actors.evaluation import evaluate
from actors.recording import Recording
from actors.settings import ActorSettings
from rayward.launch.compose import compose
from rayward_core.errors import BadInputError
from rayward_core.experience import success_rate
from rayward_core.specs import WHOLE

pytestmark = pytest.mark.skipif(sys.version_info >= (3, 13), reason="dm_control doesn't install after Python 3.12")


@pytest.mark.parametrize(
    ("env", "steps_per_second", "seconds"),
    [("dm_control/walker-walk-v0", 40, 1), ("dm_control/reacher-easy", 50, 2), ("Meta-World/window-open-v3", 80, 1)],
)
def test_a_clip_shows_the_body_and_its_goal_as_they_were_for_a_second_or_two(env, steps_per_second, seconds):
    config, task = compose(env, {})
    camera = task.camera()
    with task.make(render=True) as live:
        first_observation, _ = live.reset(seed=3)
        first, poses = photograph(live), [camera.pose(live)]
        for _ in range(config.labeling.segment_steps):
            live.step(0.5 * live.action_space.high)
            poses.append(camera.pose(live))
        last = photograph(live)
        np.testing.assert_equal(live.reset(seed=3)[0], first_observation)
        live.reset(seed=4)
        assert abs(photograph(live).astype(int) - first).mean() > 0.2
    assert not camera.costly_poses
    assert abs(camera.picture(poses[-1]).astype(int) - last).mean() < 0.05 < abs(first.astype(int) - last).mean()
    clip = camera.film(poses, config.labeling.segment_steps)
    assert (config.labeling.segment_steps, (clip.frames - 1) / clip.frames_per_second) == (
        seconds * steps_per_second,
        seconds,
    )


def test_an_arm_that_reaches_its_goal_and_leaves_again_has_succeeded():
    _, task = compose("Meta-World/reach", {})
    calls = iter(range(1000))

    def there_and_away(observations):
        seen = observations[WHOLE]
        towards = np.clip(20 * (seen[:, -3:] - seen[:, :3]), -1, 1) * (1 if next(calls) < 200 else -1)
        return np.pad(towards, ((0, 0), (0, 1)))

    assert success_rate(evaluate(task, there_and_away, [1, 2])) == 1
    assert success_rate(evaluate(task, lambda _: np.zeros((1, 4)), [1])) == 0


@pytest.mark.parametrize(
    ("env", "meant"), [("dm_control/walker-wlak", "walker-walk"), ("Meta-World/windw-open", "window")]
)
def test_a_misspelt_task_is_refused_with_the_nearest(env, meant):
    with pytest.raises(BadInputError, match=meant):
        compose(env, {})


def test_a_missing_suite_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "metaworld.env_dict", None)
    with pytest.raises(BadInputError, match=r"pip install 'rayward\[metaworld\]'"):
        compose("Meta-World/reach-v3", {})


def test_another_process_films_dm_control_with_no_gl_chosen_and_ends_in_silence(monkeypatch):
    for variable in ("MUJOCO_GL", "PYOPENGL_PLATFORM", "DISABLE_RENDER_THREAD_OFFLOADING"):
        monkeypatch.delenv(variable, raising=False)
    code = """
from actors.settings import EnvSettings
from actors.task import Task
camera = (task := Task(EnvSettings("dm_control/cheetah-run"))).camera()
(env := task.make()).reset()
print(camera.film([camera.pose(env)] * 2).frames)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("2\n", "")


@pytest.mark.parametrize(
    ("env", "pictures", "seconds"),
    [("FetchReach-v4", 26, 1), ("highway-fast-v0", 31, 3), ("MiniGrid-Empty-8x8-v0", 26, 2.5)],
)
def test_a_suite_starts_by_its_id_and_its_clips_move(env, pictures, seconds):
    config, task = compose(env, {})
    recording = Recording(length := config.labeling.segment_steps, camera=(camera := task.camera()))
    actor = Actor(task, ActorSettings(envs=1), None, 1, recording=recording)
    whole = [one for one in actor.collect(Assignment(2 * length, segments=9))[2] if len(one.segment) == length]
    actor.close()
    reel, rate = camera.reel(whole[-1].scene, length)
    assert (len(reel), (len(reel) - 1) / rate) == (pictures, pytest.approx(seconds))
    assert len({picture.tobytes() for picture in reel}) > 2


def test_minigrids_codes_are_names_and_its_mission_is_left_out():
    _, task = compose("MiniGrid-Empty-5x5-v0", {})
    seen, _ = task.make().reset(seed=0)
    planes = task.frame(seen)["image"]
    assert (planes[:11].argmax(0) == seen["image"][..., 0]).all()
    assert (planes.sum(0) == 3 * 255).all()
