"""Takes other people's policies through `import` and `check --fix`, with no flag and no edit.

    ./run exec python benchmarks/public_pairs.py CLONES [NAME ...] [--work DIR]

CLONES/OWNER/REPOSITORY must hold each repository of public_pairs.yaml at its commit. A pair that passes
then runs for 20 s on a seed that `check` does not use, and one with a height scan climbs stairs.
A finished pair is kept in DIR.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from environment import children

ROOT = Path(__file__).resolve().parents[1]


def run(log: Path, *words: object) -> int:
    with log.open("w", encoding="utf-8") as output:
        return children.run([ROOT / "run", *words], stdout=output, stderr=subprocess.STDOUT)


def walk(out: Path, name: str, *options: str) -> str:
    pair = ["--robot", out / "robot.yaml", "--policy", out / "policy.yaml"]
    run(out / f"{name}.log", "run", "sim", *pair, "--seed", 7, "--out", out / name, *options)
    result = json.loads((out / name / "result.json").read_text(encoding="utf-8"))
    return f"{result['verdict']} at {result['metrics']['mean_speed']:.2f} m/s"


def last_lines(log: Path, start: str) -> str:
    text = log.read_text(encoding="utf-8")
    return " ".join(text[text.rfind(start) :].split())[:400]


def outcome(files: dict[str, str], clones: Path, out: Path) -> str:
    out.mkdir(parents=True, exist_ok=True)
    sources = [f"--{key}={clones / path}" for key, path in files.items()]
    if run(out / "import.log", "import", *sources, "--force", "--out", out):
        return f"refused | {last_lines(out / 'import.log', 'sim2real: ')}"
    if "NEEDS_ANSWER" in (text := (out / "import.log").read_text(encoding="utf-8")):
        return f"asks | {last_lines(out / 'import.log', 'Note: ' if 'Note: ' in text else 'NEEDS_ANSWER')}"
    pair = ["--robot", out / "robot.yaml", "--policy", out / "policy.yaml"]
    if status := run(out / "check.log", "check", "--fix", *pair):
        return f"check refuses | {last_lines(out / 'check.log', 'FAIL' if status == 1 else 'INCONCLUSIVE')}"
    walks = walk(out, "flat", "--duration", "20")
    if "height_scan" in (out / "policy.yaml").read_text(encoding="utf-8"):
        walks += f"; on stairs {walk(out, 'stairs', '--duration', '12', '--set', 'stair_height=0.1')}"
    return f"works{' after --fix' if list(out.glob('*.before_fix')) else ''} | {walks}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clones", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "sim2real-public-pairs"))
    arguments = parser.parse_args()
    children.exit_on_signals()
    pairs = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8"))["pairs"]
    for name in arguments.names or pairs:
        out = arguments.work.resolve() / name
        if not (kept := out / "outcome.txt").exists():
            kept.write_text(outcome(pairs[name], arguments.clones.resolve(), out), encoding="utf-8")
        print(f"| {name} | {kept.read_text(encoding='utf-8')} |", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
