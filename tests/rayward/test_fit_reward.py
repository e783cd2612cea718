import numpy as np
import pytest
import torch

import rayward


def preferences(reward, count, seed):
    """Bradley-Terry answers, with a tie where the returns are close."""
    rng = np.random.default_rng(seed)
    pairs = rng.normal(size=(count, 2, 5, 6)).astype(np.float32)
    lead = np.diff(reward(pairs).sum(2))[:, 0]
    return pairs, np.where(abs(lead) < 0.3, 0.5, lead + rng.logistic(size=count) > 0), lead


def logistic_regression(pairs, choices):
    def features(pairs):
        return torch.tensor(np.diff(pairs.sum(2), axis=1)[:, 0], dtype=torch.float64)

    weights, inputs = torch.zeros(pairs.shape[3], dtype=torch.float64), features(pairs)
    for _ in range(20):
        chances = (inputs @ weights).sigmoid()
        curvature = inputs.T * (chances * (1 - chances)) @ inputs
        weights += torch.linalg.solve(curvature, inputs.T @ (torch.tensor(choices) - chances))
    return lambda pairs: (features(pairs) @ weights).sigmoid().numpy()


def accuracies(reward, count, seed=0):
    pairs, choices, _ = preferences(reward, count, seed)
    unseen, _, lead = preferences(reward, 5000, seed + 100)
    models = rayward.fit_reward(pairs, choices).preference, logistic_regression(pairs, choices)
    return [np.mean((model(unseen) > 0.5) == (lead > 0)) for model in models]


def linear(steps):
    return steps @ [1, -0.5, 0.3, 0, 0, 0.8]


def curved(steps):
    return steps[..., 0] * steps[..., 1] - abs(steps[..., 2]) + 0.2 * steps[..., 3]


def test_it_matches_logistic_regression_on_noisy_linear_preferences():
    ours, theirs = accuracies(linear, 500)
    assert ours >= theirs - 0.005


def test_it_is_far_better_on_non_linear_ones():
    ours, theirs = accuracies(curved, 1000)
    assert ours > 0.85 > 0.65 > theirs


@pytest.mark.parametrize(
    ("pairs", "choices", "cause"),
    [
        (np.zeros((3, 2, 4)), [0, 1, 0], "shape"),
        (np.full((1, 2, 4, 1), np.nan), [0], "NaN"),
        (np.zeros((2, 2, 4, 1)), [0, 2], "choices must be 2 numbers"),
    ],
)
def test_bad_arrays_are_refused(pairs, choices, cause):
    with pytest.raises(rayward.BadInputError, match=cause):
        rayward.fit_reward(pairs, choices)


def test_segments_may_differ_in_length_and_the_reward_is_kept_in_a_file(tmp_path, capsys):
    rng = np.random.default_rng(0)
    pairs = [[rng.normal(size=(steps, 6)) for steps in rng.integers(1, 12, 2)] for _ in range(400)]
    choices = np.array([(1 + linear(second)).sum() > (1 + linear(first)).sum() for first, second in pairs])
    fitted = rayward.fit_reward(pairs[:200], choices[:200])
    assert "100%" in capsys.readouterr().err
    assert np.mean((fitted.preference(pairs[200:]) > 0.5) == choices[200:]) > 0.95
    fitted.save(tmp_path / "reward.safetensors")
    loaded = rayward.load_reward(tmp_path / "reward.safetensors")
    np.testing.assert_array_equal(loaded.preference(pairs), fitted.preference(pairs))
    assert loaded(np.zeros(6)) == fitted(np.zeros(6)) > 0
    (tmp_path / "reward.pkl").write_bytes(b"\x80\x04N.")
    with pytest.raises(rayward.BadInputError, match="neither a run folder nor a reward"):
        rayward.load_reward(tmp_path / "reward.pkl")


def test_one_pair_is_enough_to_lean_the_right_way():
    pairs = np.float32([[[[0.0]], [[1.0]]]])
    assert rayward.fit_reward(pairs, [1], quiet=True).preference(pairs) > 0.5
