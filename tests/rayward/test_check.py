"""What is found out about an environment before Ray starts."""

import json
import re
import subprocess
import sys

import gymnasium
import pytest
from gymnasium import spaces
from PIL import Image

from actors.environments import mujoco_drawing
from rayward.config.schema import parse_assignment
from rayward.launch import preflight, probe
from rayward.launch.compose import compose
from rayward_core.errors import BadInputError
from tests.support import sights, simulators
from tests.support.inline import UNPROBED
from tests.support.simulators import Logged

FILE = simulators.__file__
SCRIPTED = {"labeling.teacher": "oracle"}


@pytest.mark.parametrize(
    ("name", "kwargs", "limits", "cause"),
    [
        ("GlobalGenerator", None, (0, 0), ""),
        ("Global", None, (0, 1), "disturb each other"),
        ("Unseeded", None, (0, 1), "can't be told"),
        ("Aborting", None, (0, 1), "ended its process"),
        ("OnDisk", {}, (1, 0), "disturb each other"),
        ("Logged", {}, (0, 0), ""),
        ("Logged", {"ports": 1, "wait": True}, (1, 0), "no answer"),
    ],
)
def test_the_trial_finds_how_many_copies_can_be_open(monkeypatch, tmp_path, name, kwargs, limits, cause):
    monkeypatch.setattr(probe, "LEAST_PATIENCE", 0.5)
    given = {} if kwargs is None else {"env.kwargs": kwargs | {"folder": str(tmp_path)}}
    config, task = compose(f"{FILE}:{name}", SCRIPTED | given)
    assert (config.env.instances, config.env.per_process) == limits
    assert [cause in notice for notice in preflight.check(config, task).notices] == [True] * any(limits)
    assert name != "Logged" or Logged.open_in(tmp_path) == []


def test_a_user_who_states_a_limit_is_not_probed_and_it_bounds_the_actors(tmp_path):
    given = {"env.kwargs.folder": str(tmp_path), "env.instances": 5, "actors.count": 2}
    config, _ = compose(f"{FILE}:Logged", given)
    assert (tmp_path / "log").read_text().split() == ["+0", "-0"]
    assert config.instances_of(2) == [range(2), range(2, 4)]
    with pytest.raises(BadInputError, match=r"3 actors need 6 copies.*allows 5"):
        config.check_instances(3)
    config, _ = compose(f"{FILE}:Logged", given | {"run.algo": "ppo"})
    assert config.instances_of(2) == [range(3), range(3, 5)]


@pytest.mark.parametrize("name", ["OldReset", "OldStep"])
@pytest.mark.parametrize("wrap", [lambda env: env, lambda env: gymnasium.wrappers.TimeLimit(env, 9)])
def test_the_old_gym_is_named_with_the_users_line(name, wrap):
    kind = getattr(simulators, name)
    line = getattr(kind, name[3:].lower()).__code__.co_firstlineno
    with pytest.raises(BadInputError, match=rf"simulators.py, line {line}\) is written for the old Gym"):
        compose(lambda: wrap(kind()), UNPROBED)


TRANSPOSED = sights.seeing(spaces.Box(0, 255, (48, 88, 3), "uint8"), spaces.Box(0, 255, (88, 48, 3), "uint8").high)
RAGGED = spaces.Dict(side=spaces.Discrete(2), path=spaces.Sequence(spaces.Discrete(2)))


@pytest.mark.parametrize(
    ("env", "culprit"),
    [
        (simulators.Mission, "observation.mission"),
        (sights.seeing(RAGGED, {"side": 0, "path": (1,)}), "observation.path"),
        (TRANSPOSED, "observation has the shape"),
        (sights.acting(spaces.Dict(arm=spaces.Box(-1e20, 1e20), grip=spaces.Discrete(2))), "action.arm"),
    ],
)
def test_a_refusal_names_the_key_and_the_one_setting_that_then_works(env, culprit):
    with pytest.raises(BadInputError, match=culprit) as refusal:
        compose(env, SCRIPTED | UNPROBED)
    (advice,) = re.findall(r"--set '?([^']+)'?$", str(refusal.value))
    preflight.check(*compose(env, SCRIPTED | UNPROBED | dict([parse_assignment(advice)])))


def test_a_crash_takes_only_the_trials_process():
    with pytest.raises(BadInputError, match="SIGSEGV"):
        compose(f"{FILE}:Segfaulting", SCRIPTED)


def test_native_code_that_is_deaf_to_the_alarm_is_ended_with_its_process(capfd, tmp_path):
    (tmp_path / "freeze").touch()
    with pytest.raises(BadInputError, match="ended its process"):
        compose(f"{FILE}:Troubled", SCRIPTED | {"env.kwargs.folder": str(tmp_path), "env.step_timeout": 0.2})
    assert "in _freeze" in capfd.readouterr().err


def test_a_missing_gl_library_is_named(monkeypatch):
    monkeypatch.setattr(mujoco_drawing, "_installed_gl", lambda: None)
    monkeypatch.setitem(sys.modules, "mujoco", sys.modules.get("mujoco", sys))
    with pytest.raises(BadInputError, match="libosmesa6"):
        preflight.check(*compose(lambda: sights.Side(paint=lambda _: 1 / 0), UNPROBED))


def test_a_slow_simulator_spends_updates_to_save_steps(tmp_path):
    quick, slow = (
        compose(Logged, SCRIPTED | UNPROBED | {"env.kwargs": {"folder": str(tmp_path), "pause": pause}})[0]
        for pause in (0, 0.02)
    )
    assert slow.run.steps <= min(quick.run.steps / 4, 600 / 0.02)
    assert slow.pacer.samples_per_insert == 2 * slow.learner.batch_size
    assert slow.instances_of(1) == [range(1)]


def checked(folder, *arguments):
    script = "import sys; sys.modules['ray'] = sys.modules['torch'] = None; from rayward.cli import main; main()"
    return subprocess.run(
        [sys.executable, "-c", script, "check", *arguments], cwd=folder, capture_output=True, text=True
    )


def test_check_tells_what_a_run_would_do_and_films_a_pair_with_no_ray(tmp_path):
    result = checked(tmp_path, f"{FILE}:OldRender", "--json")
    report = json.loads(result.stdout)
    assert (result.returncode, report["refusal"], report["findings"]) == (0, None, [])
    assert (report["algo"], report["episode_limit"], report["defaults"]["labeling.segment_steps"]) == ("dqn", 20, 10)
    assert 0 < report["step_seconds"] < 0.005
    with Image.open(tmp_path / "sample-pair.webp") as pair:
        assert (pair.size, pair.is_animated) == ((32 + 8 + 32, 32), True)


def test_check_still_reports_on_a_task_that_train_would_refuse(tmp_path):
    result = checked(tmp_path, f"{FILE}:Aborting", "--video", "no.txt")
    assert (result.returncode, "kind of video" in result.stderr) == (2, True)
    result = checked(tmp_path, f"{FILE.replace('simulators', 'tasks')}:Matching")
    assert (result.returncode, "a person needs clips" in result.stderr) == (2, True)
    assert "observation.cue: Discrete, one-hot, as a vector of 3" in result.stdout
