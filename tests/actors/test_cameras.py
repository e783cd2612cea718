import functools

import cv2
import gymnasium
import numpy as np
import pytest

from actors.actor import Actor, Assignment
from actors.cameras import photograph
from actors.recording import Recording
from actors.settings import ActorSettings, EnvSettings
from actors.spaces.leaves import shrink
from actors.task import Task
from rayward.launch import preflight
from rayward.launch.compose import compose
from rayward.supervisor.surroundings import ROLE_DEFAULTS
from rayward_core.errors import BadInputError
from tests.support import samples, sights


def filmed(task, steps, segment_steps):
    """The last segment, and the pictures of its clip."""
    camera = task.camera()
    actor = Actor(task, ActorSettings(envs=1), None, seed=0, recording=Recording(segment_steps, camera=camera))
    candidate = actor.collect(Assignment(steps, segments=99))[2][-1]
    clip = camera.film(candidate.scene)
    sheet = cv2.imdecode(np.frombuffer(clip.sheet, np.uint8), cv2.IMREAD_COLOR_RGB)
    rows = np.split(sheet, -(-clip.frames // clip.columns))
    pictures = [tile for row in rows for tile in np.split(row, clip.columns, axis=1)][: clip.frames]
    assert clip.frames == len(candidate.segment) + 1
    return candidate.segment, np.array(pictures, float), clip


def nearest(pictures, references):
    return [int(np.square(references - picture).sum(tuple(range(1, references.ndim))).argmin()) for picture in pictures]


def test_any_rgb_array_environment_is_filmed_in_colour_up_to_its_last_frame():
    segment, pictures, clip = filmed(samples.task("Counting"), 7, 4)
    assert segment.terminated
    assert clip.frames_per_second == 10
    assert pictures[:, 16, 24] == pytest.approx(np.array([[20 * step, 200, 30] for step in (4, 5, 6, 7)]), abs=5)


def test_a_classic_control_clip_shows_the_states_that_are_trained_on():
    segment, pictures, _ = filmed(Task(EnvSettings(id="Acrobot-v1")), 10, 5)
    env = gymnasium.make("Acrobot-v1", render_mode="rgb_array")
    env.reset()
    references = []
    for cos1, sin1, cos2, sin2, *speeds in segment.frames:
        env.unwrapped.state = np.array([np.arctan2(sin1, cos1), np.arctan2(sin2, cos2), *speeds])
        references.append(shrink(env.render(), pictures.shape[1:3]))
    assert nearest(pictures, np.array(references, float)) == list(range(len(segment) + 1))


def test_an_atari_clip_shows_the_frames_that_are_trained_on_despite_sticky_actions():
    segment, pictures, clip = filmed(Task(EnvSettings(id="ALE/Pong-v5", frame_size=(84, 84))), 30, 10)
    grey = np.array([shrink(picture @ [0.299, 0.587, 0.114], (84, 84)) for picture in pictures])
    assert nearest(grey, segment.frames[3:, 0].astype(float)) == list(range(11))
    assert clip.frames_per_second == 15


def test_an_environment_that_cannot_render_is_refused_with_the_fix():
    with pytest.raises(BadInputError, match=r"render_mode='rgb_array'.*scripted --teacher"):
        preflight.check(*compose(f"{samples.TASKS}:Corridor", {}))


@pytest.mark.parametrize(
    "paint",
    [
        lambda picture: picture / 255,
        lambda picture: picture.astype(np.float32),
        lambda picture: picture.astype(np.int64).tolist(),
        lambda picture: picture[..., 0] / 255,
        lambda picture: np.dstack([picture, np.full((32, 32), 255, np.uint8)]),
    ],
    ids=["from 0 to 1", "floats to 255", "a list", "grey", "with alpha"],
)
def test_a_picture_reads_the_same_in_any_usual_form(paint):
    painted, plain = sights.Side(paint=paint), sights.Side()
    painted.reset(seed=0), plain.reset(seed=0)
    assert np.array_equal(photograph(painted), plain.render())


def test_an_environment_that_draws_nothing_is_refused():
    with pytest.raises(BadInputError, match="only blank pictures"):
        preflight.check(*compose(functools.partial(sights.Side, paint=lambda picture: picture * 0 + 30), {}))


def test_the_roles_video_driver_lets_environments_draw(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", ROLE_DEFAULTS["SDL_VIDEODRIVER"])
    assert filmed(compose(sights.Shy, {})[1], 5, 5)[1].max() > 150


@pytest.mark.parametrize(("segment_steps", "seconds"), [(125, 1.0), (200, 1.6), (60, 1.0), (25, 0.5)])
def test_a_quick_simulation_plays_at_natural_speed_unless_a_segment_would_last_under_a_second(segment_steps, seconds):
    camera = samples.task("Counting").camera()
    camera.frames_per_second, camera.picture = 125, lambda pose: np.full((8, 8, 3), pose, np.uint8)
    clip = camera.film(range(segment_steps + 1), segment_steps)
    assert (clip.frames - 1) / clip.frames_per_second == pytest.approx(seconds, abs=0.02)
    assert clip.frames_per_second <= 50
    assert camera.film(range(11), segment_steps).frames_per_second == clip.frames_per_second
