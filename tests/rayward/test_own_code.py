import subprocess
import sys
from pathlib import Path

import pytest

import rayward
from tests.support.inline import train_inline
from tests.support.scores import check_score

PLUG_INS = Path(__file__).parents[2] / "examples" / "plug_ins.py"
SHORT = {"labeling.teacher": "oracle", "labeling.labels": 60, "run.steps": 30_000}


def test_a_selector_and_a_loss_of_the_users_teach_the_agent(tmp_path):
    settings = SHORT | {"labeling.selector": f"{PLUG_INS}:closest", "reward_model.loss": f"{PLUG_INS}:brier"}
    check_score(train_inline("CartPole-v1", tmp_path, settings), 200)
    assert {label.selector for label in rayward.load_labels(tmp_path)} == {
        "contrast",
        "plug_ins.py:closest",
        "progress",
    }


@pytest.mark.parametrize("setting", ["labeling.selector", "reward_model.loss"])
@pytest.mark.parametrize(("body", "message"), [("1 / 0", r"ZeroDivisionError.*own.py, line 2"), ("3", "must return")])
def test_a_broken_plug_in_is_named_and_the_labels_are_kept(tmp_path, setting, body, message):
    (tmp_path / "own.py").write_text(f"def broken(*arguments):\n    return {body}")
    with pytest.raises(rayward.BadInputError, match=message):
        train_inline("CartPole-v1", tmp_path / "run", SHORT | {setting: f"{tmp_path}/own.py:broken"})
    assert len(rayward.load_labels(tmp_path / "run")) >= 9, "these came up front"


def test_the_users_own_learner_and_actors_are_theirs_in_a_script_and_in_every_role(tmp_path):
    (tmp_path / "actors").mkdir()
    (tmp_path / "actors" / "settings.py").write_text("VERSION = 'v1'")
    (tmp_path / "learner.py").write_text("NAME = 'CartPole'")
    (tmp_path / "own.py").write_text(
        "import gymnasium, learner\nfrom actors.settings import VERSION\n"
        "def make(): return gymnasium.make(f'{learner.NAME}-{VERSION}')"
    )
    script = """
import learner, rayward
quick = {"run.dashboard": False}
summary = rayward.train("own.py:make", teacher="oracle", labels=20, steps=3000, out="run", settings=quick)
import learner as again
print(summary["state"], again.NAME, rayward.load_policy("run")([0, 0, 0, 0]) in (0, 1))
"""
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.stdout.split() == ["finished", "CartPole", "True"], result.stderr
