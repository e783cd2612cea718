import subprocess
import sys

import numpy as np
import pytest
import torch

from actors.actor import Actor, Assignment
from actors.settings import ActorSettings
from learner.acting import NetworkPolicy
from learner.algorithms.dqn import DQN
from learner.algorithms.table import ALGORITHMS
from learner.algorithms.tabular import TabularQ
from learner.off_policy import Minibatch
from learner.settings import LearnerSettings
from learner.value_bins import ValueBins
from rayward_core.errors import RaywardError
from rayward_core.experience import Batch
from rayward_core.specs import WHOLE, TaskSpec
from rayward_nets.compute import Compute
from rayward_nets.inputs import Inputs
from rayward_nets.layers import CHANGE_GAIN, ChangeConv, ConvStack
from rayward_nets.optimisers import Adam, CentredRMSProp
from replay_server.settings import ReplaySettings
from replay_server.shard import Shard
from tests.support import samples
from tests.support.tasks import Corridor

TWO_STATES = TaskSpec.plain("index", (1,), actions=2, states=2)


def worked_batch(rows, reward=1.0):
    """From state 0 by action 0 to state 1."""
    zeros, ones = np.zeros(rows, np.int64), np.ones(rows, np.float32)
    return Batch(
        {WHOLE: zeros[:, None]}, zeros, reward * ones, 0.9 * ones, {WHOLE: zeros[:, None] + 1}, ones, np.arange(rows)
    )


@pytest.mark.parametrize("copies", [1, 8])
def test_the_worked_update_however_often_the_entry_is_drawn(copies):
    learner = TabularQ(TWO_STATES, LearnerSettings(learning_rate=0.5, batch_size=copies), seed=0)
    learner.q.table.data[:] = torch.tensor([[2.0, 77.0], [3.0, 4.0]])
    _, errors, weights = learner.learn(worked_batch(copies), 0.5)
    assert errors.magnitudes == pytest.approx([2.6] * copies)
    assert weights.arrays["table"] == pytest.approx(np.array([[3.3, 77], [3, 4]]))


def corridor_values(variant):
    task = samples.task("Corridor")
    settings = LearnerSettings(**{"gamma": 0.8, "batch_size": 64, "target_period": 25, "learning_rate": 3e-3} | variant)
    policy = NetworkPolicy(task.spec, settings, ALGORITHMS["tabular" if settings.tabular else "dqn"])
    replay = Shard(task.spec, ReplaySettings(n_step=1), 32, settings.gamma, seed=0)
    replay.add(Actor(task, ActorSettings(), policy, seed=0).collect(Assignment(1000))[1])
    learner = (TabularQ if settings.tabular else DQN)(task.spec, settings, seed=0)
    for part in range(20):
        learner.learn(replay.sample(64 * 25, 1.0), settings.learning_rate * np.clip((19 - part) / 10, 0.02, 1))
    policy.load(learner.weights())
    return policy.outputs({WHOLE: np.arange(5)[:, None]}).numpy()


@pytest.mark.parametrize(
    "variant",
    [
        {"tabular": True, "learning_rate": 0.5},
        {},
        {"double": False, "dueling": False, "loss": "squared", "layer_norm": False},
        {"target_network": False},
        {"optimiser": "rmsprop"},
        {"value_bins": 41},
        {"value_bins": 41, "dueling": False},
    ],
    ids=str,
)
def test_actor_replay_and_learner_reach_the_values_of_value_iteration(variant):
    assert corridor_values(variant) == pytest.approx(Corridor.optimal_values(0.8), abs=0.02)


@pytest.mark.parametrize("bins", [0, 41])
def test_advantage_learning_at_a_half_keeps_the_best_values_and_doubles_their_lead(bins):
    best = (optimal := np.array(Corridor.optimal_values(0.8))).max(1, keepdims=True)
    learned = corridor_values({"advantage_learning": 0.5, "value_bins": bins})
    assert learned == pytest.approx(best - 2 * (best - optimal), abs=0.03)


def test_a_q_network_with_bins_clones_demonstrations():
    task = samples.task("Corridor")
    shown = Actor(task, ActorSettings(), None, seed=0).collect(Assignment(200))[1]
    shown.actions[:] = shown.frames.ravel() % 2
    learner = DQN(task.spec, LearnerSettings(value_bins=41), seed=0)
    learner.start_from(task.spec, None, shown)
    assert learner.online({WHOLE: torch.arange(4)[:, None]}).argmax(1).tolist() == [0, 1, 0, 1]


def test_the_target_is_copied_every_c_updates_and_rests_between():
    learner = DQN(TWO_STATES, LearnerSettings(batch_size=1, target_period=3), seed=0)
    online, target = [], []
    for _ in range(7):
        online.append(learner.online.head.bias.tolist())
        learner.learn(worked_batch(1), 2e-3)
        target.append(learner.target.head.bias.tolist())
    assert target == [online[update] for update in (0, 0, 0, 3, 3, 3, 6)]
    assert online[0] != online[3]


def test_values_that_are_not_finite_end_the_run_with_the_cause():
    with pytest.raises(RaywardError, match="no longer finite"):
        DQN(TWO_STATES, LearnerSettings(), seed=0).learn(worked_batch(128, reward=np.inf), 2e-3)


@pytest.mark.parametrize(("target", "value"), [(0, 0), (0.03, 0.03), (-1, -1), (33, 33), (100, 100), (-1e6, -100)])
def test_a_histogram_that_fits_its_target_has_that_value_within_the_bounds(target, value):
    bins, logits = ValueBins(41), torch.zeros(1, 41, requires_grad=True)
    (gradient,) = torch.autograd.grad(bins.losses(logits, torch.tensor([float(target)])).sum(), logits)
    # The gradient of a cross-entropy is the prediction less the target.
    fitted = (1 / 41 - gradient).clamp(min=1e-12).log()
    assert bins.values(fitted).item() == pytest.approx(value, rel=0.01, abs=1e-3)


def test_a_convolution_of_changes_sees_each_colour_of_each_frame_less_that_of_the_one_before():
    layer, frames = ChangeConv(6, 4, 3, 2, frames=3), torch.randn(2, 3, 2, 9, 9)
    seen = torch.cat([CHANGE_GAIN * frames.diff(dim=1), frames[:, -1:]], dim=1).flatten(1, 2)
    expected = torch.nn.functional.conv2d(seen, layer.weight, layer.bias, 2)
    torch.testing.assert_close(layer(frames.flatten(1, 2)), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("recipe", [{}, {"value_bins": 41, "sees_changes": True}], ids=["plain", "game"])
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_dqn_learns_from_pixels_and_the_policy_agrees_with_it(precision, recipe):
    spec, rng = TaskSpec.plain("image", (1, 24, 20), actions=2, stack=4), np.random.default_rng(0)
    settings = LearnerSettings(batch_size=16, precision=precision, device="cpu", **recipe)
    sides, actions = rng.integers(2, size=(2, 16 * 100))
    frames = np.full((len(sides), 4, 24, 20), 90, np.uint8)
    frames[np.arange(len(sides)), 3, 10, 4 + 10 * sides] = 250
    zeros = np.zeros(len(sides), np.float32)
    batch = Batch(
        {WHOLE: frames}, actions, (sides == actions).astype(np.float32), zeros, {WHOLE: frames}, zeros + 1, sides
    )
    policy = NetworkPolicy(spec, settings, ALGORITHMS["dqn"])
    policy.load(DQN(spec, settings, seed=0).learn(batch, 2e-3)[2])
    assert policy.outputs({WHOLE: frames[:50]}).numpy() == pytest.approx(np.eye(2)[sides[:50]], abs=0.15)


def test_adam_matches_torchs_on_channels_last_weights():
    start = torch.randn(4, 3, 2, 2).contiguous(memory_format=torch.channels_last)
    ours, theirs, goal = start.clone().requires_grad_(), start.clone().requires_grad_(), torch.randn(48)
    adam, reference = Adam([ours]), torch.optim.Adam([theirs], lr=0.1)
    for _ in range(5):
        adam.minimise((ours.flatten() - goal).square().sum(), 0.1)
        reference.zero_grad()
        (theirs.flatten() - goal).square().sum().backward()
        reference.step()
    torch.testing.assert_close(ours, theirs)


def test_rmsprop_takes_the_papers_step():
    weight = torch.zeros(1, requires_grad=True)
    CentredRMSProp([weight], epsilon=0.01).minimise(2 * weight.sum(), 0.5)
    assert weight.item() == pytest.approx(-0.5 * 2 / (0.05 * 4 - 0.1**2 + 0.01) ** 0.5)


def test_the_learner_imports_with_torch_and_numpy_alone():
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['ray', 'gymnasium', 'pydantic', 'cv2'])); import learner.acting"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("size", [(42, 40), (84, 84), (37, 51)])
@pytest.mark.parametrize("layers", [((4, 4, 4), (4, 3, 2)), ((4, 6, 3), (4, 4, 3))])
def test_convolutions_see_every_pixel_whatever_the_size(size, layers):
    stack, image = (
        ConvStack((1, *size), layers, lambda _: torch.nn.Identity()),
        torch.zeros(1, 1, *size, requires_grad=True),
    )
    features = stack(image)
    features.sum().backward()
    assert features.shape == (1, stack.features)
    assert image.grad.all()


def test_states_far_beyond_the_warm_ups_stay_distinct():
    inputs = Inputs(TaskSpec.plain("vector", (1,), actions=2), torch.float32)
    inputs.calibrate({WHOLE: torch.tensor([[0.99], [1.01]])})
    near, far, farther = inputs({WHOLE: torch.tensor([[1.01], [50.0], [51.0]])})[WHOLE].flatten().tolist()
    assert near == pytest.approx(1, abs=0.02)
    assert far < farther < 40


@pytest.mark.parametrize("optimiser", ["adam", "rmsprop"])
def test_an_update_keeps_to_the_learners_device(monkeypatch, optimiser):
    """torch's meta device computes nothing, but like a GPU it refuses tensors that were left on the CPU."""
    monkeypatch.setattr(Compute, "choose", lambda *_: Compute(torch.device("meta"), torch.bfloat16))
    learner = DQN(TaskSpec.plain("image", (1, 42, 40), 6, stack=4), LearnerSettings(optimiser=optimiser), seed=0)
    frames, column = {WHOLE: torch.zeros(8, 4, 42, 40, dtype=torch.uint8, device="meta")}, torch.zeros(8, device="meta")
    predictions, targets = learner.update(Minibatch(frames, column.long(), column, column, frames, column), 1e-3)
    assert predictions.is_meta
    assert targets.shape == (8,)


@pytest.mark.parametrize("channels", [3, 4])
def test_images_reach_the_network_unchanged_but_for_background_and_scale(channels):
    images = torch.randint(256, (5, channels, 6, 7), dtype=torch.uint8)
    inputs = Inputs(TaskSpec.plain("image", (channels, 6, 7), actions=2), torch.float32)
    inputs.calibrate({WHOLE: images})
    torch.testing.assert_close(
        inputs({WHOLE: images})[WHOLE], (images - images.float().mean(0)) * inputs.parts[0].scale
    )
