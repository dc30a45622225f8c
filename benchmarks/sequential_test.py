"""Error rates and power of the canary's comparison, read after every block.

    ./run exec python benchmarks/sequential_test.py [--comparisons N] [--blocks N] [--supervised N]

First on costs with AR(1) correlation. Then through the supervisor, with interventions that befall both alike.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from sim2real_ros.metrics.sequential import Comparison

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))
from support.interventions import is_rolled_back

MARGIN, LEVEL, CORRELATION = 0.2, 0.05, 0.8


def first_decisions(
    ratio: float, spread: float, blocks: int, random: np.random.Generator
) -> tuple[float, float]:
    """The blocks at which an advance and a rollback are first allowed. `spread` is of a slot's log cost."""
    shocks = random.standard_normal(2 * blocks + 50) * spread * np.sqrt(1 - CORRELATION**2)
    slots = np.exp(lfilter([1], [1, -CORRELATION], shocks)[50:]).reshape(blocks, 2)
    test, advance, rollback = Comparison(MARGIN), np.inf, np.inf
    for block, (costs, coin) in enumerate(
        zip(slots.tolist(), random.integers(2, size=blocks), strict=True), 1
    ):
        test.add(ratio * costs[coin], costs[1 - coin])
        advance = min(advance, block if test.advances(LEVEL) else np.inf)
        rollback = min(rollback, block if test.rolls_back(LEVEL, LEVEL) else np.inf)
    return advance, rollback


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--comparisons", type=int, default=2000)
    parser.add_argument("--blocks", type=int, default=300)
    parser.add_argument("--supervised", type=int, default=150)
    arguments = parser.parse_args()
    random = np.random.default_rng(0)
    for spread in (0.1, 0.3, 0.6):
        equal, worse = (
            np.array(
                [
                    first_decisions(ratio, spread, arguments.blocks, random)
                    for _ in range(arguments.comparisons)
                ]
            ).T
            for ratio in (1.0, 1 + MARGIN)
        )
        advanced, rolled_back = np.where(equal[0] < equal[1], equal[0], np.inf), worse[1]
        print(
            f"spread {spread}: false rollbacks {np.isfinite(equal[1]).mean():.2%}, "
            f"false advances {np.isfinite(worse[0]).mean():.2%}; "
            f"80% of equal policies advance by block {np.quantile(advanced, 0.8, method='higher'):g}, "
            f"80% of 20% regressions roll back by block {np.quantile(rolled_back, 0.8, method='higher'):g}",
            flush=True,
        )
    blocks, seeds = min(arguments.blocks, 60), range(1000, 1000 + arguments.supervised)
    with tempfile.TemporaryDirectory() as folder:
        for share in (0.25, 0.5, 0.9):
            count = sum(is_rolled_back(Path(folder), seed, blocks, share, (0.03, 0.03)) for seed in seeds)
            print(
                f"share {share}, with interventions: {count} of {len(seeds)} rolled back in {blocks} blocks"
            )


if __name__ == "__main__":
    main()
