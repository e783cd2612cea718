"""What --reproducible costs: steps a second with and without it, in turn, on the work that the peers are raced on.

python benchmarks/reproducible.py dqn a2c sac trpo
"""

import argparse

from against_peers import CONTESTS, ours

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("contests", nargs="+", choices=CONTESTS)
    for algo in parser.parse_args().contests:
        free, fixed = (ours(algo, reproducible) for reproducible in (False, True))
        print(f"{algo:5} {free:,.0f} steps/s, and reproducibly {fixed:,.0f}: {free / fixed - 1:+.0%} time", flush=True)
