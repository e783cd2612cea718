import numpy as np
import pytest
import torch

from rayward_core.preferences import Comparison, Segment
from rayward_core.specs import TaskSpec
from reward_model.bayesian.fitter import BayesianFitter
from reward_model.bayesian.regression import Prior, SparseRegression, lead_losses
from reward_model.dataset import sample_weights
from reward_model.predictor import RewardPredictor
from reward_model.settings import RewardModelSettings

SETTINGS = RewardModelSettings(kind="bayesian", members=12)
SPEC = TaskSpec.plain("vector", (12,), actions=2)


def still(state, steps=5):
    return Segment(np.tile(np.float32(state), (steps + 1, 1)), np.zeros(steps, np.int32), False)


def labels_for(pairs, answers):
    pairs = [[one if isinstance(one, Segment) else still(one) for one in pair] for pair in pairs]
    return [Comparison(f"l{n}", f"p{n}", tuple(pair), float(answers[n])) for n, pair in enumerate(pairs)]


def fitted(pairs, answers, settings=SETTINGS):
    """Gives the report, and the predictor that an actor would have."""
    report, weights = BayesianFitter(SPEC, settings, centred=False, seed=0).fit(labels_for(pairs, answers))
    predictor = RewardPredictor(SPEC, settings)
    predictor.load(weights)
    return report, predictor


def paid(predictor, states):
    return predictor.rewards(np.float32(states), np.arange(len(states)), np.zeros(len(states), np.int32))


@pytest.mark.parametrize(
    ("truth", "labels", "least"),
    [
        (lambda x: x[..., 3], 30, 0.97),
        (lambda x: x[..., 0] - 2 * abs(x[..., 5]), 80, 0.93),
        (lambda x: x[..., 1] + x[..., 2] + 2 * x[..., 1] * x[..., 2], 400, 0.85),
    ],
    ids=["line", "kink", "product"],
)
def test_few_labels_find_the_features_that_matter_whatever_their_units(truth, labels, least):
    rng = np.random.default_rng(0)
    pairs, fresh, units = rng.normal(size=(labels, 2, 12)), rng.normal(size=(500, 12)), 10.0 ** np.arange(-3, 9)
    report, predictor = fitted((pairs + 5) * units, np.diff(truth(pairs))[:, 0] > 0)
    assert np.corrcoef(paid(predictor, (fresh + 5) * units), truth(fresh))[0, 1] > least
    assert report.accuracy > 0.8


def test_a_teacher_who_minds_the_actions_is_still_heard():
    rng, spec = np.random.default_rng(0), TaskSpec.plain("vector", (12,), actions=2, continuous=True)
    actions = np.float32(rng.uniform(-1, 1, (80, 2, 1, 2)))
    pairs = [[Segment(np.float32(rng.normal(size=(2, 12))), one, False) for one in pair] for pair in actions]
    fitter = BayesianFitter(spec, SETTINGS, centred=False, seed=0)
    fitter.fit(labels_for(pairs, np.diff(abs(actions[..., 0, 0]))[:, 0] < 0))
    tried = np.float32([[-0.9, 0], [0, 0], [0.9, 0]])
    left, rest, right = fitter.predictor.rewards(np.zeros((3, 12), np.float32), np.arange(3), tried)
    assert rest > max(left, right) + 2


def test_arbitrary_answers_get_a_held_out_accuracy_of_chance():
    rng = np.random.default_rng(0)
    report, _ = fitted(rng.normal(size=(300, 2, 12)), rng.integers(2, size=300))
    assert report.accuracy == pytest.approx(0.5, abs=0.08)
    assert report.validation_loss > report.training_loss


def test_answers_that_blur_as_the_agent_speeds_up_do_not_read_as_a_reward_that_levels_off():
    rng = np.random.default_rng(0)
    pairs, speeds = rng.normal(size=(300, 2, 12)), np.linspace(0, 20, 300)
    pairs[..., 0] += speeds[:, None]
    felt = np.diff(pairs[..., 0])[:, 0] + rng.normal(size=300) * (0.2 + 0.1 * speeds)
    slow, less_slow, fast, faster = paid(fitted(pairs, felt > 0)[1], np.outer([0, 4, 18, 22], np.eye(12)[0]))
    assert faster - fast > 0.5 * (less_slow - slow) > 0


def test_the_members_doubt_what_no_label_has_covered_and_their_mean_ignores_it():
    pairs = np.random.default_rng(0).normal(size=(100, 2, 12))
    pairs[:, 1, 7] = pairs[:, 0, 7]
    _, predictor = fitted(pairs, np.diff(pairs[..., 0])[:, 0] > 0)
    base, asked_about, never_asked = predictor.returns([still(0 * np.eye(12)[0]), *map(still, np.eye(12)[[4, 7]])]).T
    assert (never_asked - base).std() > 1.5 * (asked_about - base).std()
    rewards = paid(predictor, [np.zeros(12), *np.eye(12)[[0, 7]]])
    assert abs(rewards[2] - rewards[0]) < 0.02 * (rewards[1] - rewards[0])


@pytest.mark.parametrize("members", [1, 12])
@pytest.mark.parametrize("labels", [1, 20])
@pytest.mark.parametrize("ending_is_good", [True, False])
def test_the_labels_alone_decide_whether_ending_is_good(ending_is_good, labels, members):
    pairs, settings = (
        [[still(np.ones(12), 10), still(np.ones(12), 2)]] * labels,
        RewardModelSettings("bayesian", members),
    )
    _, predictor = fitted(pairs, [ending_is_good] * labels, settings)
    assert paid(predictor, np.ones((1, 12))) == pytest.approx(1 - 2 * ending_is_good, abs=0.01)


def test_ties_between_equal_segments_leave_a_finite_reward():
    assert np.isfinite(paid(fitted(np.ones((3, 2, 12)), [0.5] * 3)[1], np.eye(12))).all()


def test_each_pair_is_held_out_from_one_fold():
    weights = np.array([sample_weights(SETTINGS, 7, f"p{number}") for number in range(400)])
    assert (weights[:, :4].sum(1) == 3).all()
    assert np.array_equal(weights[:, :4], weights[:, 8:])
    assert weights.mean(0) == pytest.approx([0.75] * 12, abs=0.07)


@pytest.mark.parametrize("labels", [4, 50])
def test_the_weights_reach_the_posteriors_mode_with_fewer_labels_than_weights_or_more(labels):
    torch.manual_seed(0)
    differences, answers = torch.randn(labels, 6).double(), torch.randint(3, (labels,)).double() / 2
    variances = torch.tensor([0.5, 6.0]).double()
    regression = SparseRegression(Prior(torch.tensor([0, 1, 1, 1, 1, 1]), variances, torch.ones(2)), answers, 0.1)
    for _ in range(20):
        regression.variances = variances
        regression.refine(differences)
    weights = regression.weights.requires_grad_()
    prior = weights[0] ** 2 / 0.5 + (weights[1:] ** 2).sum() / 1.2
    (slope,) = torch.autograd.grad(lead_losses(differences @ weights, answers, 0.1).sum() + prior / 2, weights)
    assert slope.abs().max() < 1e-4


def test_with_outcomes_a_crash_is_no_reason_to_pay_for_hovering():
    rng, settings = np.random.default_rng(0), RewardModelSettings("bayesian", 12, sees_outcomes=True)

    def flight():
        """Feature 0 should shrink, and feature 1 says whether an ending is a landing."""
        ends, steps = rng.random() < 0.5, 10
        frames = np.float32(
            rng.normal(size=12) + rng.normal(size=(1 + steps - ends * rng.integers(5), 12)).cumsum(0) / 5
        )
        frames[-1, 1] *= rng.random() < 0.3
        worth = abs(frames[0, 0]) - abs(frames[-1, 0]) + ends * (-3 if frames[-1, 1] else 3)
        return Segment(frames, np.zeros(len(frames) - 1, np.int32), ends), worth

    segments, worths = zip(*(flight() for _ in range(800)), strict=True)
    pairs, answers = list(zip(segments[:600:2], segments[1:600:2], strict=True)), np.diff(worths)[:600:2] > 0
    fits = [fitted(pairs, answers, one)[1].returns(segments[600:]).mean(0) for one in (settings, SETTINGS)]
    with_them, without = (np.corrcoef(returns, worths[600:])[0, 1] for returns in fits)
    assert with_them > 0.7 > 0.5 > without


def test_with_endings_a_fall_is_no_reason_to_overpay_standing():
    rng, settings = np.random.default_rng(0), RewardModelSettings("bayesian", 12, sees_endings=True)

    def walk():
        """Each step pays 1 and its speed, which is feature 0, and a fall costs 25."""
        falls = rng.random() < 0.4
        segment = still(rng.normal(size=12), 30 - falls * rng.integers(15))
        return Segment(segment.frames, segment.actions, falls), len(segment) * (1 + segment.frames[0, 0]) - 25 * falls

    def standing_beside_speed(one):
        standing, walking = fitted(pairs, answers, one)[1].returns([still([speed] + [0] * 11) for speed in (0, 1)]).T
        return standing.mean() / (walking - standing).mean()

    segments, worths = zip(*(walk() for _ in range(800)), strict=True)
    pairs, answers = list(zip(segments[::2], segments[1::2], strict=True)), np.diff(worths)[::2] > 0
    assert standing_beside_speed(settings) == pytest.approx(1, abs=0.4)
    assert standing_beside_speed(SETTINGS) > 2
