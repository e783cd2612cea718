import dataclasses
import itertools
import math

import numpy as np
import pytest
import torch

from rayward_core.preferences import Comparison, Segment
from rayward_core.specs import TaskSpec
from reward_model.dataset import Dataset, sample_weights
from reward_model.losses import bradley_terry, discount_outliers, preference
from reward_model.network.ensemble import NetworkEnsemble
from reward_model.network.fitter import NetworkFitter, l2_direction
from reward_model.predictor import RewardPredictor
from reward_model.reports import FitReport
from reward_model.settings import RewardModelSettings
from tests.support.samples import SPEC, segment


def comparison(number, first, second, second_preferred):
    return Comparison(f"l{number}", f"p{number}", (first, second), second_preferred)


def test_a_tenth_of_the_answers_are_taken_to_be_random():
    returns = torch.tensor([[5.0, 5.0], [1.0, 1 + math.log(3)], [0.0, 1e6], [1e6, 0.0]])
    assert preference(returns, 0.1).tolist() == pytest.approx([0.5, 0.9 * 0.75 + 0.05, 0.95, 0.05])


def test_a_tie_is_half_of_each_answer():
    losses = bradley_terry(torch.tensor([[0, math.log(3)]] * 3), torch.tensor([1, 0, 0.5]), 0.1)
    assert losses.tolist() == pytest.approx([-math.log(0.725), -math.log(0.275), -math.log(0.725 * 0.275) / 2])


def test_each_member_holds_out_its_own_lasting_one_in_e():
    weights = np.array([sample_weights(RewardModelSettings(), 7, f"p{number}") for number in range(4000)])
    assert (weights == 0).mean(0) == pytest.approx([1 / math.e] * 3, abs=0.025)
    assert weights.mean() == pytest.approx(1, abs=0.03)
    assert (weights == 0).all(1).mean() == pytest.approx(math.e**-3, abs=0.015)
    assert sample_weights(RewardModelSettings(), 7, "p12").tolist() == weights[12].tolist()


def test_l2_moves_only_outside_the_band():
    assert l2_direction(np.ones(5), np.array([1.05, 1.15, 1.45, 1.6, np.nan])).tolist() == [-1, 0, 0, 1, 0]


def test_l2_rises_when_the_labels_are_noise():
    rng = np.random.default_rng(0)
    noise = [comparison(i, segment(rng.normal()), segment(rng.normal()), float(rng.integers(2))) for i in range(20)]
    settings = RewardModelSettings(first_epochs=500, learning_rate=0.01)
    assert NetworkFitter(SPEC, settings, centred=False, seed=0).fit(noise)[0].l2 > 1.1 * settings.l2


def test_the_window_keeps_the_latest_labels_and_an_undo_takes_one_out():
    dataset = Dataset(SPEC, RewardModelSettings(window=3), seed=0)
    dataset.change([comparison(number, segment(), segment(), 0.5) for number in range(5)])
    dataset.change([], withdrawn=["l3", "l0"])
    assert [kept.label_id for kept in dataset.split()[0]] == ["l2", "l4"]


@pytest.mark.parametrize(("centred", "expected"), [(False, [0.1, 0.7]), (True, [-0.5, 0.5])])
def test_members_are_normalised_separately_before_they_are_averaged(centred, expected):
    ensemble = NetworkEnsemble(SPEC, RewardModelSettings(members=2, scale=0.5), torch.float32)
    raw = torch.tensor([[1.0, 7.0], [1000.0, 7000.0]])
    ensemble.normalise_on(raw, centred)
    assert ensemble.combine(raw).tolist() == pytest.approx(expected)


@pytest.mark.parametrize("ending_is_good", [True, False])
def test_the_labels_alone_decide_the_sign_and_a_reload_keeps_the_normalisation(ending_is_good):
    short, full = segment(steps=2, terminated=True), segment(steps=10)
    labels = [comparison(number, full, short, float(ending_is_good)) for number in range(20)]
    report, weights = NetworkFitter(SPEC, RewardModelSettings(), centred=False, seed=0).fit(labels)
    reloaded = RewardPredictor(SPEC, RewardModelSettings())
    reloaded.load(weights)
    assert report.accuracy == 1
    assert reloaded.rewards(full.frames, np.arange(10), full.actions) == pytest.approx(1 - 2 * ending_is_good, abs=1e-3)


def test_a_single_label_can_be_fitted_and_undone():
    fitter = NetworkFitter(SPEC, RewardModelSettings(members=8), centred=False, seed=0)
    fitter.fit([comparison(0, segment(0), segment(1), 1.0)])
    assert (np.diff(fitter.predictor.returns([segment(0), segment(1)])) > 0).all()
    assert fitter.fit([], withdrawn=["l0"])[1].version == 2


def test_only_a_loss_that_stands_out_from_its_members_batch_is_discounted():
    losses = torch.tensor([[0.1] * 9 + [3.0], [3.0] * 10])
    assert discount_outliers(losses, 0.2).sum(1).tolist() == pytest.approx([0.9 + 0.6, 30])


def test_the_inputs_scale_settles_early_and_a_whole_fit_follows_each_change_of_it():
    fitter, updates, scales = NetworkFitter(SPEC, RewardModelSettings(first_epochs=1), centred=False, seed=0), [], []
    fitter._train = lambda count: updates.append(count) or FitReport()
    for start, end in itertools.pairwise([0, 40, 79, 80, 159, 160]):
        fitter.fit([comparison(number, segment(0), segment(number), 1.0) for number in range(start, end)])
        scales.append(fitter.predictor.ensemble.inputs.parts[0].scale[0].item())
    assert updates == [100, 3 * 39, 100, 3 * 79, 3]
    assert scales[0] == scales[1] != scales[2] == scales[4]


SCREEN = TaskSpec.plain("image", (1, 32, 32), actions=2, stack=2)
EVENTS = RewardModelSettings(members=1, hidden=(16,), sees_actions=False, spots_events=True, learning_rate=0.01)
PATCHES = dataclasses.replace(EVENTS, patches=4)


def clip(place, vanishes_at):
    """Five steps in which a dot is at that place, up to the frame that one of them leads to."""
    frames = np.zeros((7, 1, 32, 32), np.uint8)
    frames[: 2 + vanishes_at, 0, int(4 * place[0] + 1), int(4 * place[1] + 1)] = 255
    return Segment(frames, np.zeros(5, np.int32), False)


def taught(hits_are_good, places, settings=EVENTS):
    labels = [
        comparison(number, clip(place, 5), clip(place, number % 5), float(hits_are_good(place)))
        for number, place in enumerate(places)
    ]
    fitter = NetworkFitter(SCREEN, dataclasses.replace(settings, first_epochs=1), centred=False, seed=0)
    fitter.fit(labels * 2)
    return lambda place, step: np.diff(fitter.predictor.returns([clip(place, 5), clip(place, step)])).item()


def test_an_event_counts_in_a_place_that_no_label_has_shown_even_on_the_last_step():
    places = list(itertools.product(range(4), range(8)))
    spotting, plain = (
        taught(lambda _: True, places, dataclasses.replace(EVENTS, spots_events=spots)) for spots in (True, False)
    )
    assert min(spotting((6, column), 4) for column in range(8)) > 0.1 * spotting((1, 1), 2) > 0
    assert abs(plain((6, 1), 2)) < 0.1 * plain((1, 1), 2)


def test_with_patches_an_event_counts_off_the_grid_that_the_labels_were_on():
    lead = taught(lambda _: True, list(itertools.product(range(1, 5), range(8))), PATCHES)
    assert (
        min(lead((6 + down / 4, 3 + across / 4), 4) for down in range(4) for across in range(4))
        > lead((2, 2), 2) / 2
        > 0
    )


@pytest.mark.parametrize("members", [1, 3])
def test_with_patches_it_takes_the_overview_to_see_where_a_thing_stands_still(members):
    def lead_of_the_top(overview):
        settings = dataclasses.replace(PATCHES, members=members, overview=overview, first_epochs=1)
        pairs = [(clip((6, column), 5), clip((1, column), 5)) for column in range(8)]
        fitter = NetworkFitter(SCREEN, settings, centred=False, seed=0)
        fitter.fit([comparison(number, *pair, 1.0) for number, pair in enumerate(pairs * 4)])
        return np.diff(fitter.predictor.returns(pairs[3])).min()

    assert lead_of_the_top(overview=True) > 1
    assert abs(lead_of_the_top(overview=False)) < 0.1


@pytest.mark.parametrize("settings", [EVENTS, PATCHES])
def test_an_event_can_be_good_at_one_side_and_bad_at_the_other(settings):
    lead = taught(lambda place: place[1] == 0, list(itertools.product(range(6), (0, 7))) * 4, settings)
    assert lead((7, 0), 2) > 0 > lead((7, 7), 2)


def test_a_rare_burst_of_events_does_not_drown_what_an_ordinary_one_pays():
    def paid_for_a_hit(bursts):
        places = list(itertools.product(range(4), range(8)))
        labels = [comparison(n, clip(place, 5), clip(place, n % 5), 1.0) for n, place in enumerate(places)]
        flash = Segment(np.resize(np.uint8([255, 0]).repeat(32 * 32), (7, 1, 32, 32)), np.zeros(5, np.int32), False)
        fitter = NetworkFitter(SCREEN, dataclasses.replace(EVENTS, first_epochs=1), centred=True, seed=0)
        fitter.fit(labels)
        fitter.fit([comparison(32 + n, clip((0, 0), 5), flash if bursts else clip((0, 0), 1), 1.0) for n in range(2)])
        return np.ptp(fitter.predictor.rewards(clip((1, 1), 2).frames, np.arange(2, 7), np.zeros(5, np.int32)))

    assert paid_for_a_hit(bursts=True) > paid_for_a_hit(bursts=False) / 3


@pytest.mark.parametrize("shape", [(3, 12, 9), (1, 3, 4)])
def test_patches_take_pictures_in_colour_and_ones_smaller_than_a_patch(shape):
    spec, still = TaskSpec.plain("image", shape, actions=2, stack=2), np.full((4, *shape), 9, np.uint8)
    lit = still.copy()
    lit[3, -1, -1, -1] = 255
    clips = tuple(Segment(frames, np.zeros(2, np.int32), False) for frames in (still, lit))
    settings = dataclasses.replace(PATCHES, patches=24, overview=True, first_epochs=1)
    fitter = NetworkFitter(spec, settings, centred=False, seed=0)
    fitter.fit([comparison(number, *clips, 1.0) for number in range(8)])
    assert np.diff(fitter.predictor.returns(clips)).item() > 1
