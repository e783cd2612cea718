"""A GPU that torch counts and can't use, as with an old driver or a card that it has no kernels for."""

import pytest
import torch

from rayward_core.errors import BadInputError
from tests.support.inline import train_inline

DRIFTING = "tests.support.sights:Drifting"
SHORT = {"run.reward": "env", "run.steps": 300, "run.eval_episodes": 1}


@pytest.fixture(autouse=True)
def useless_gpu(monkeypatch):
    if torch.cuda.is_available():
        pytest.skip("this machine's GPU works")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)


def test_auto_trains_on_the_cpu_and_says_why(tmp_path):
    summary = train_inline(DRIFTING, tmp_path / "run", SHORT)
    assert summary["updates"]
    assert any(notice.startswith("The learner is on the CPU, because torch can't run") for notice in summary["notices"])


@pytest.mark.parametrize(
    ("device", "cause"), [("cuda", "torch can't run on the GPU: ."), ("cuda:1", "torch sees 1 GPU")]
)
def test_one_that_is_asked_for_is_refused_with_the_cause(tmp_path, device, cause):
    with pytest.raises(BadInputError, match=cause):
        train_inline(DRIFTING, tmp_path / "run", SHORT | {"learner.device": device})
