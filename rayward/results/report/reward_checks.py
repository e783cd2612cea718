"""How well a run's reward model predicts its teacher and the environment's own reward.

Each function draws a chart, and returns its figures in words.
"""

import contextlib
import itertools

import numpy as np
from matplotlib.axes import Axes

from actors.evaluation import Step, play
from rayward.results.policy import Policy
from rayward.results.report.curves import label_across
from rayward.results.report.groups import Record
from rayward.runs.labels import reopen_ledger
from rayward_core.preferences import Segment
from rayward_core.specs import Arrays
from reward_model.dataset import sample_weights, steps_of
from reward_model.predictor import RewardPredictor

MOST_LABELS = 500
CALIBRATION_BINS = 5
SEGMENTS_PER_LEVEL = 12
RANDOM_SHARES = (0.0, 0.3, 0.6, 1.0)
LEAST_STD = 1e-9


def draw_history(panel: Axes, record: Record) -> str:
    """They are for one step, since both returns would mostly show the episode's length."""
    rows = [row for row in record.history if row["episode_steps"] and row["predicted_return"] is not None]
    ends = []
    for axes, name, colour in ((panel, "episode", "C0"), (panel.twinx(), "predicted", "C1")):
        table = np.array([(row["env_steps"], row[f"{name}_return"], row["episode_steps"]) for row in rows], float)
        steps, returns, lengths = table.reshape(-1, 3).T
        word, rewards = name.replace("episode", "true"), (returns / lengths).round(6)
        axes.plot(steps, rewards, color=colour)
        # Without 0 in sight, a wobble in the fourth digit would fill the chart.
        axes.axhline(0, color="none")
        axes.set_ylabel(f"{word} reward a step", color=colour)
        if len(known := rewards[np.isfinite(rewards)]):
            ends.append(f"The {word} reward went from {known[0]:.3g} to {known[-1]:.3g} a step.")
    label_across(panel, "env_steps")
    return " ".join(ends)


def draw_prediction(panel: Axes, record: Record, policy: Policy, predictor: RewardPredictor) -> str:
    """On fresh play, from the final policy's to random, since a model must rank bad behaviour too."""
    levels = [_mean_rewards(policy, predictor, record.config.labeling.segment_steps, share) for share in RANDOM_SHARES]
    true, predicted = np.concatenate(levels).T
    if not np.isfinite(true).all() or true.std() < LEAST_STD:
        return (
            "The environment pays the same for each of these steps, or nothing, so its reward can't test the model's."
        )
    for share, level in zip(RANDOM_SHARES, levels, strict=True):
        panel.scatter(level[:, 0], level[:, 1], s=14, label=f"{share:.0%} random")
    panel.set(xlabel="true reward a step", ylabel="predicted reward a step")
    panel.legend(fontsize="small", frameon=False)
    if predicted.std() < LEAST_STD:
        return "The model gives all segments the same reward."
    return f"The correlation is {np.corrcoef(true, predicted)[0, 1]:.2f}, over {len(true)} segments."


def _mean_rewards(policy: Policy, predictor: RewardPredictor, length: int, random_share: float) -> np.ndarray:
    """The true and the predicted mean [segments, 2]. No segment runs across an episode's end."""
    task, rng = policy.task, np.random.default_rng(0)

    def choose(observations: Arrays) -> np.ndarray:
        return task.random_actions(observations, rng) if rng.random() < random_share else policy.network(observations)

    def means(steps: list[Step]) -> tuple[float, float]:
        frames = np.array([*steps[0].frames, *(step.next_frame for step in steps)])
        segment = Segment(frames, np.array([step.action for step in steps]), steps[-1].terminated)
        predicted = predictor.rewards(*steps_of([segment], task.spec.stack))
        return float(np.mean([step.reward for step in steps])), predicted.mean()

    segments: list[list[Step]] = []
    with task.instances() as (instance,):
        for seed in itertools.takewhile(lambda _: len(segments) < SEGMENTS_PER_LEVEL, itertools.count()):
            episode = play(task, instance, choose, seed)
            while len(segments) < SEGMENTS_PER_LEVEL and (steps := list(itertools.islice(episode, length))):
                segments.append(steps)
    return np.array([means(steps) for steps in segments])


def draw_calibration(panel: Axes, record: Record, predictor: RewardPredictor) -> str:
    """Each of the latest labels is judged by the members whose samples left it out."""
    with contextlib.closing(reopen_ledger(record.folder)) as ledger:
        comparisons, _ = ledger.comparisons(list(ledger.labels.values())[-MOST_LABELS:])
    if not comparisons:
        return "There are no labels to test it on."
    settings, seed = record.config.reward_model, record.config.seed("fitter")
    returns = predictor.returns([segment for comparison in comparisons for segment in comparison.segments])
    odds = predictor.preferences(returns.reshape(settings.members, -1, 2))
    answers = np.array([comparison.second_preferred for comparison in comparisons])
    held_out = np.array([sample_weights(settings, seed, comparison.pair_id) == 0 for comparison in comparisons]).T
    judged = held_out.any(0)
    if not (decisive := judged & (answers != 0.5)).any():
        return "There are too few labels to test it on."
    predicted = (odds * held_out).sum(0) / held_out.sum(0).clip(min=1)
    bins = np.minimum(predicted * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    inside = [judged & (bins == number) for number in np.unique(bins[judged])]
    points = [(predicted[part].mean(), answers[part].mean()) for part in inside]
    panel.plot([0, 1], [0, 1], ":", color="grey")
    panel.plot(*zip(*points, strict=True), "o-")
    for point, part in zip(points, inside, strict=True):
        panel.annotate(str(part.sum()), point, xytext=(4, -12), textcoords="offset points")
    panel.set(xlabel="predicted preference", ylabel="share preferred", ylim=(-0.12, 1.05))
    right = ((predicted > 0.5) == (answers > 0.5))[decisive]
    return f"Its held-out accuracy is {right.sum()} of {len(right)}."
