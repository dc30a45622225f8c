"""Arbitrary readings, proposals, signals and calls, with the supervisor's invariants checked at every step.

    ./run exec python benchmarks/invariants.py [--steps N] [--first-seed N] [--work DIR]

A supervisor lives for 250 steps, since a rollback is for good. Each finished batch is kept in DIR.
"""

import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

from rounds import kept, parser_for

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))
from support.storm import ROBOTS, Storm

LIFE, LIVES = 250, 40


def batch(first: int) -> Counter[str]:
    seen: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(first, first + LIVES):
            kind = list(ROBOTS)[seed % len(ROBOTS)]
            try:
                seen += Storm(Path(folder), kind, seed).run(LIFE)
            except AssertionError as error:
                error.add_note(f"FAILED on the robot `{kind}` with the seed {seed}")
                raise
    return seen


def main() -> None:
    parser = parser_for(__doc__, "invariants")
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--first-seed", type=int, default=1000)
    arguments = parser.parse_args()
    firsts = range(arguments.first_seed, arguments.first_seed + arguments.steps // LIFE, LIVES)
    batches = (kept(arguments.work / f"{first}.json", partial(batch, first)) for first in firsts)
    seen = sum(map(Counter, batches), Counter())
    print(f"{len(firsts) * LIVES * LIFE} steps broke no invariant.")
    print(", ".join(f"{name} {count}" for name, count in seen.most_common()))


if __name__ == "__main__":
    main()
