"""The `sim2real` command."""

import argparse
import importlib
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from types import FrameType

from sim2real_ros import __version__
from sim2real_ros.cli.project.defaults import parse_in_project
from sim2real_ros.cli.project.next_command import print_after
from sim2real_ros.files.errors import BAD_INPUT_STATUS, InputError

# By job: each verb's module, and its line of help. The module has `add_arguments(parser)` and
# `run(arguments)`, or `add_VERB(parser)` and `run_VERB(arguments)` if its verbs have little in common.
JOBS = {
    "Get started": {
        "demo": ("demo", "take three example policies through sim, HIL, shadow and canary"),
        "import": ("policies", "write a robot file and a policy contract for a trained policy"),
        "init": ("project.verbs", "write a project: a robot, a policy, a starter suite and a trust file"),
        "check": ("check", "validate a robot and a policy, simulate them briefly, and look for mistakes"),
        "schema": ("schema", "print the JSON Schema of a kind of file, for editors"),
    },
    "Test a policy": {
        "eval": ("evaluate", "test a policy on a suite of simulated scenarios"),
        "replay": ("evaluate", "run one episode of an evaluation again"),
        "compare": ("project.verbs", "put two results side by side, paired by seed, with intervals"),
        "sweep": ("check", "find how much delay a policy tolerates"),
        "limits": ("evaluate", "put the delay, payload and friction that a policy tolerates in its contract"),
        "run": ("run", "run one stage: sim, hil, shadow, canary or production"),
        "merge": ("results", "combine several robots' shadow runs into one verdict"),
        "serve": ("vision", "serve a policy or a LeRobot checkpoint over openpi's protocol"),
        "emulate": ("emulate", "emulate a controller board or an actuator on a link"),
    },
    "Set up a robot": {
        "doctor": ("doctor", "check a live robot's topics, and say how to fix what is wrong"),
        "monitor": ("monitor", "show the rate, jitter, age and loss of any topics"),
        "calibrate": ("results", "derive a safety envelope from recorded runs of the current policy"),
        "warnings": ("vision", "calibrate a policy's warnings of failure on its successful episodes"),
    },
    "Operate a robot": {
        "console": ("project.console", "serve a live page for robots, a fleet and releases"),
        "status": ("control", "show which policy drives, and why a rollback or a stop happened"),
        "arm": ("control", "bring the robot to its start pose and let it drive"),
        "stop": ("control", "stop the robot"),
        "rollback": ("control", "switch back to the previous policy, and stay on it"),
        "episode": ("control", "start an arm's episode, or say how it ended"),
        "record": ("twin", "save the last seconds of the flight recorder"),
    },
    "Release a policy": {
        "release": ("project.verbs", "take a policy through every stage that needs no person and no robot"),
        "releases": ("project.verbs", "list where each bundle stands, and what it lacks"),
        "bundle": ("promotion", "put a policy, its robot's settings and its lineage into one .s2r file"),
        "promote": ("promotion", "sign a bundle's results, passed or failed"),
        "approve": ("promotion", "approve a bundle for a stage, as an owner"),
        "verify": ("verify", "show which stages a bundle may enter, and what is missing"),
        "rollout": ("rollout", "install a bundle on a fleet: start, agent, status, pause, resume, revert"),
        "export": ("verify", "pack a bundle and its signed evidence for another site"),
        "receive": ("verify", "verify and unpack another site's export"),
        "history": ("verify", "check a ledger, and show what ran on a robot and who approved it"),
    },
    "Manage a site's trust file": {
        "keygen": ("keys", "make a signing key, and add it to a trust file"),
        "require": ("keys", "require that every bundle passes a suite"),
        "revoke": ("keys", "revoke a key or a bundle"),
    },
    "Improve the simulation and the policy": {
        "incidents": ("twin", "turn incidents into regression scenarios, and report their coverage"),
        "dataset": ("vision", "export bags and incidents as a LeRobot dataset"),
        "identify": ("twin", "fit the simulation's delay, gains, friction and mass to recordings"),
        "world": ("twin", "build a world from a map, a bag, a 3D scan, photos or a video"),
        "drift": ("twin", "check whether the simulation still matches new recordings"),
        "train": ("policies", "train a small policy, or a correction or an estimator for a frozen one"),
        "ranges": ("policies", "print the randomization ranges for Isaac Lab or mjlab"),
    },
}


def _overview() -> str:
    lines = ["The release pipeline for learned robot policies."]
    for job, verbs in JOBS.items():
        lines += ["", f"{job}:", *(f"  {verb:11}{summary}" for verb, (_, summary) in verbs.items())]
    return "\n".join(lines)


def _parser(wanted: str | None, program: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=program,
        description=_overview(),
        epilog="Exit status: 0 pass, 1 fail, 2 bad input or set-up, 3 inconclusive.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"sim2real_ros {__version__}")
    verbs = parser.add_subparsers(dest="verb", required=True, metavar="VERB", help="each has its own --help")
    for verb, (name, summary) in (each for job in JOBS.values() for each in job.items()):
        # No abbreviations: a script that used one would break when a flag is added.
        verb_parser = verbs.add_parser(verb, description=summary, allow_abbrev=False)
        # Only the verb in use is imported, so that `stop` starts fast and needs no simulator.
        if verb == wanted:
            module = importlib.import_module(f"sim2real_ros.cli.{name}")
            (getattr(module, f"add_{verb}", None) or module.add_arguments)(verb_parser)
            verb_parser.set_defaults(run=getattr(module, f"run_{verb}", None) or module.run)
    return parser


def _terminate(number: int, _frame: FrameType | None) -> None:
    raise SystemExit(128 + number)


def main(argv: Sequence[str] | None = None, program: str = "sim2real") -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="sim2real: %(levelname)s: %(message)s", level=logging.WARNING)
    # Under nohup SIGHUP is ignored, and stays so.
    endings = [e for e in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(e) != signal.SIG_IGN]
    before = {number: signal.signal(number, _terminate) for number in endings}
    try:
        arguments = parse_in_project(_parser(words[0] if words else None, program), words)
        arguments.words = words
        status = int(arguments.run(arguments))
        print_after(arguments, status)
        return status
    except InputError as error:
        print(f"sim2real: {error}", file=sys.stderr)
        return error.status
    except ModuleNotFoundError as error:
        if not (error.name or "").endswith(("rclpy", "_msgs", "_srvs", "_interfaces")):
            raise
        print(f"sim2real: {error.name} was not found. Source ROS 2 first, or use ./run.", file=sys.stderr)
        return BAD_INPUT_STATUS
    except KeyboardInterrupt:
        print("sim2real: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


if __name__ == "__main__":
    sys.exit(main())
