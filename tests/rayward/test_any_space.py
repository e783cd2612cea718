"""Every setting is the default, but for the length of the run."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import rayward
from tests.support import spaces
from tests.support.inline import train_inline


def leaves(value):
    if isinstance(value, dict):
        return [leaf for key in sorted(value) for leaf in leaves(value[key])]
    return [leaf for part in value for leaf in leaves(part)] if isinstance(value, tuple) else [value]


@pytest.mark.parametrize(
    ("observations", "actions", "length"),
    [
        ("unscaled", "asymmetric", 20),
        ("discrete", "multi_binary", 5),
        ("multi_discrete", "discrete", None),
        ("multi_binary", "multi_discrete", 100),
        ("tuple", "discrete", 1),
        ("nested", "asymmetric", 60),
        ("channels_first", "multi_binary", 10),
    ],
)
def test_it_is_learned_from_preferences_and_exported(tmp_path, observations, actions, length):
    kwargs = {"observations": observations, "actions": actions} | ({"length": length} if length else {})
    settings = {"env.kwargs": kwargs, "labeling.teacher": "oracle", "labeling.labels": 120}
    settings["run.steps"] = 12_000 if "channels" in observations else 5000
    train_inline(f"{Path(spaces.__file__)}:Cued", tmp_path / "run", settings | {"run.eval_episodes": 0})
    policy, env = rayward.load_policy(tmp_path / "run"), spaces.Cued(**kwargs)
    policy.export(tmp_path / "policy.onnx")
    model = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    types = {"tensor(float)": np.float32, "tensor(int64)": np.int64, "tensor(uint8)": np.uint8}
    stack = policy.task.spec.stack
    for cue, answer in enumerate(env.answers):
        policy.reset()
        action = policy(env.show(cue))
        assert action == pytest.approx(answer, abs=0.6)
        parts = zip(model.get_inputs(), leaves(env.show(cue)), strict=True)
        (exported,) = model.run(
            ["action"],
            {put.name: np.array([[part] * stack if stack > 1 else part], types[put.type]) for put, part in parts},
        )
        assert exported[0] == pytest.approx(action, abs=1e-3)
