"""The processor time and the accuracy of `rayward.fit_reward`, on one thread, with scripted answers.

python benchmarks/fit_reward.py 300x25x10 2000x25x10 10000x50x20    # pairs x steps x features
"""

import argparse
import time

import numpy as np
import torch

import rayward

TEST_PAIRS = 4000
REWARDS = {
    "linear": lambda steps: steps[..., :4] @ [1, -0.5, 0.3, 0.8],
    "curved": lambda steps: steps[..., 0] * steps[..., 1] - abs(steps[..., 2]) + np.sin(2 * steps[..., 3]),
}


def scripted(reward: str, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Each segment wanders about a place of its own. Gives the pairs, noisy answers, and the right ones."""
    count, steps, features = shape
    pairs = 0.7 * (
        rng.standard_normal((count, 2, steps, features), "f4") + rng.standard_normal((count, 2, 1, features), "f4")
    )
    leads = np.diff(REWARDS[reward](pairs).sum(2))[:, 0]
    return pairs, 5 * leads / leads.std() + rng.logistic(size=count) > 0, leads > 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="+", type=lambda text: tuple(map(int, text.split("x"))))
    parser.add_argument("--rewards", nargs="+", choices=REWARDS, default=list(REWARDS))
    parser.add_argument("--seed", type=int, default=1)
    options, fit = parser.parse_args(), rayward.fit_reward
    torch.set_num_threads(1)
    for shape in options.shapes:
        for reward in options.rewards:
            rng = np.random.default_rng(options.seed)
            pairs, choices, _ = scripted(reward, shape, rng)
            unseen, _, right = scripted(reward, (TEST_PAIRS, *shape[1:]), rng)
            start = time.process_time()
            fitted = fit(pairs, choices)
            seconds, accuracy = time.process_time() - start, np.mean((fitted.preference(unseen) > 0.5) == right)
            print(*shape, reward, f"{seconds:.1f} s, {accuracy:.1%} right", flush=True)


if __name__ == "__main__":
    main()
