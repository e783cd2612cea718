import re
import sys
import types
from pathlib import Path

import pytest
import torch

from actors import environments
from learner import actor_critic
from learner.algorithms import table
from rayward.config.schema import FIELDS
from rayward.launch.compose import compose
from tests.support.inline import train_inline
from tests.support.sights import Side

ROOT = Path(__file__).parents[1]
SECTIONS = "|".join({name.partition(".")[0] for name in FIELDS})


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_the_settings_and_files_that_a_page_names_exist(page):
    text = page.read_text(encoding="utf-8")
    settings = set(re.findall(rf"(?:`|--set '?)((?:{SECTIONS})\.(?!json|py|KEY)\w+)", text))
    assert settings <= FIELDS.keys()
    assert [target for target in re.findall(r"\]\(([^)#]+)", text) if not (page.parent / target).exists()] == []


def test_the_algorithm_and_the_family_that_the_architecture_shows_work_as_written(monkeypatch, tmp_path):
    algorithm, family = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text("utf-8"), re.DOTALL
    )
    module = types.ModuleType("learner.algorithms.reinforce")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setitem(table.ALGORITHMS, "reinforce", None)
    exec(
        algorithm + family, names := vars(actor_critic) | vars(table) | {"torch": torch, "Family": environments.Family}
    )
    module.Reinforce = names["Reinforce"]
    monkeypatch.setattr(environments, "FAMILIES", (names["ToyText"], *environments.FAMILIES))

    assert compose("FrozenLake-v1", {})[0].labeling.segment_steps == 10
    summary = train_inline(Side, tmp_path, {"run.algo": "reinforce", "run.reward": "env", "run.steps": 12_000})
    assert (summary["eval_return"], "policy_loss" in summary["metrics"]) == (20, True)
