"""Feeds the same damaged streams to the Python parser and to the C one, built with sanitizers.

    ./run exec python benchmarks/fuzz_frames.py [--streams N] [--first-seed N]

They must accept the same frames, count the same faults, and never accept a frame that was not sent.
"""

import argparse
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from sim2real_ros.hil.frames import MAX_VALUES, Frame, Parser, encode

ROOT = Path(__file__).resolve().parents[1]
FRAMES_PER_STREAM = 500


def build(folder: Path, *options: str) -> Path:
    flags = ["-std=c99", "-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror", "-O1", *options]
    subprocess.run(
        ["cc", *flags, f"-I{ROOT / 'firmware'}", ROOT / "test/hil/codec_check.c", "-o", folder / "check"],
        check=True,
    )
    return folder / "check"


def any_frame(draw: random.Random) -> bytes:
    count = draw.choice([0, 3, 55, 56, 57, draw.randrange(100), MAX_VALUES, MAX_VALUES + 1])
    data = draw.choice([bytes(4 * count), b"\x3f" * 4 * count, draw.randbytes(4 * count)])
    return encode(
        Frame(*(draw.getrandbits(bits) for bits in (8, 8, 32, 64, 64, 32)), np.frombuffer(data, "<f4"))
    )


def damaged(wire: bytes, draw: random.Random) -> bytes:
    start = draw.randrange(len(wire))
    filling = draw.choice(
        [
            b"",
            b"\0",
            b"\xff" * draw.randrange(9000),
            draw.randbytes(draw.randrange(1, 40)),
            wire[: draw.randrange(40)],
        ]
    )
    return wire[:start] + filling + wire[start + draw.choice([0, 1, 1, draw.randrange(len(wire))]) :]


def disagreement(program: Path, seed: int) -> str | None:
    draw = random.Random(seed)
    sent = [any_frame(draw) for _ in range(FRAMES_PER_STREAM)]
    stream, parser, accepted, at = (
        b"".join(damaged(wire, draw) if draw.random() < 0.6 else wire for wire in sent),
        Parser(),
        [],
        0,
    )
    while at < len(stream):
        accepted += map(encode, parser.feed(stream[at : (at := at + draw.randrange(1, 3000))]))
    done = subprocess.run([program], input=stream, capture_output=True, check=False)
    if done.returncode or done.stdout != b"".join(accepted):
        return f"the C parser accepted other frames: {done.stderr[-500:]!r}"
    if done.stderr.splitlines()[-1] != f"{parser.corrupt} {parser.other_version}".encode():
        return "the two counted other faults"
    return None if accepted and set(accepted) <= set(sent) else "a frame was accepted that was never sent"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--streams", type=int, default=400)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--no-sanitizers", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        program = build(
            Path(folder),
            *(
                []
                if arguments.no_sanitizers
                else ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
            ),
        )
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.streams):
            if problem := disagreement(program, seed):
                sys.exit(f"FAILED at seed {seed}: {problem}")
    print(f"The parsers agree on {arguments.streams * FRAMES_PER_STREAM} frames, 60% of them damaged.")


if __name__ == "__main__":
    main()
