"""Mutation testing of the safety kernel, with mutmut. It fails on a survivor that is not explained.

    ./run exec python benchmarks/mutations.py [--work DIR]

mutmut is installed into DIR and works on a copy there. It keeps its results, so an interrupted run goes on.
The explanations are in mutations.yaml, by the line that a mutant puts in.
"""

import shutil
import subprocess
import sys
from collections import Counter
from fnmatch import fnmatch
from pathlib import Path

import yaml
from rounds import parser_for

ROOT = Path(__file__).resolve().parents[1]
KERNEL = ("events", "state_machine", "last_check", "conditions", "output")
# Of the kinds of robot, only their part of the last check.
MUTANTS = ("sim2real_ros.supervision.*", "*bounded__mutmut*", "*_within_torque__mutmut*")
SETTINGS = f"""\
[mutmut]
source_paths=sim2real_ros
only_mutate=
    sim2real_ros/robot/kinds/jointed.py
    sim2real_ros/robot/kinds/mobile_base.py
{"".join(f"    sim2real_ros/supervision/{name}.py{chr(10)}" for name in KERNEL)}
also_copy=
    config
    docs
pytest_add_cli_args_test_selection=
    test/supervision
    test/loop/test_guard.py
    test/loop/test_navigation.py
    --ignore=test/supervision/test_invariants.py
"""


def mutmut(work: Path, *words: str, capture: bool = True) -> str:
    # Last on the path, so that its dependencies do not replace the pinned ones.
    start = (
        "import sys; sys.path.append('site'); sys.path[0] = 'mutants'; import mutmut.__main__ as m; m.cli()"
    )
    command = [sys.executable, "-c", start.replace("'site'", repr(str(work / "site"))), *words]
    return subprocess.run(command, cwd=work / "copy", check=True, text=True, capture_output=capture).stdout


def main() -> int:
    work = parser_for(__doc__, "mutations").parse_args().work.absolute()
    if not (work / "site").exists():
        install = ["install", "--quiet", "--root-user-action=ignore", "--target", str(work / "site")]
        subprocess.run([sys.executable, "-m", "pip", *install, "mutmut==3.10.0"], check=True)
    for name in ("sim2real_ros", "test", "config", "docs"):
        shutil.copytree(ROOT / name, work / "copy" / name, dirs_exist_ok=True)
    shutil.copy(ROOT / "pyproject.toml", work / "copy")
    (work / "copy" / "setup.cfg").write_text(SETTINGS, encoding="utf-8")
    mutmut(work, "run", *MUTANTS, capture=False)
    results = dict(line.strip().split(": ") for line in mutmut(work, "results", "--all=true").splitlines())
    results = {name: e for name, e in results.items() if any(fnmatch(name, wanted) for wanted in MUTANTS)}
    explained = yaml.safe_load((ROOT / "benchmarks" / "mutations.yaml").read_text(encoding="utf-8"))
    known, unexplained = {line for lines in explained.values() for line in lines}, 0
    for name in (name for name, result in results.items() if result != "killed"):
        diff = [line for line in mutmut(work, "show", name).splitlines() if line[:2] in ("+ ", "- ")]
        if " ".join(line[1:].strip() for line in diff if line[0] == "+") not in known:
            unexplained += 1
            print(f"{name}: {results[name]}", *diff, sep="\n")
    print(f"{len(results)} mutants: {dict(Counter(results.values()))}. {unexplained} are not explained.")
    return int(unexplained > 0)


if __name__ == "__main__":
    sys.exit(main())
