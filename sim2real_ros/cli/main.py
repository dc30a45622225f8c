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
from sim2real_ros.files.errors import BAD_INPUT_STATUS, InputError

# Each verb's module, which has `add_arguments(parser)` and `run(arguments)`, and its line of help.
VERBS = {
    "demo": ("demo", "take three policies for the embedded robot through the four stages"),
    "run": ("run", "run one stage: sim, hil, shadow, canary or production"),
    "eval": ("evaluate", "gate a policy on a suite of scenarios"),
    "replay": ("replay", "run one episode of an evaluation again"),
    "import": ("importing", "write a robot file and a policy contract from what training left"),
    "check": ("check", "validate a robot and a policy, simulate them briefly, and look for mistakes"),
    "doctor": ("doctor", "look at a live robot's topics, and say what is wrong and how to mend it"),
    "monitor": ("monitor", "show the rate, jitter, age and loss of any topics"),
    "calibrate": ("calibrate", "derive an envelope from the incumbent's recorded runs"),
    "sweep": ("sweep", "find how much delay a policy bears"),
    "merge": ("merge", "judge several robots' shadow runs together"),
    "emulate": ("emulate", "stand in for a controller board or an actuator on a link"),
    "bundle": ("promotion", "put a policy, its robot and its lineage into one .s2r file"),
    "promote": ("promotion", "sign a bundle's results, passed or failed"),
    "approve": ("promotion", "approve a bundle for a stage, as an owner"),
    "verify": ("verify", "show where a bundle stands, and what it lacks"),
    "export": ("verify", "pack a bundle and its summary evidence for another site"),
    "receive": ("verify", "verify and unpack another site's export"),
    "keygen": ("keys", "make a key, and add it to a trust file"),
    "require": ("keys", "make a suite, as it is now, a condition of promotion"),
    "revoke": ("keys", "revoke a key or a bundle"),
    "rollout": ("rollout", "take a bundle across a fleet: start, agent, status, pause, resume, revert"),
    "history": ("history", "check a ledger, and say what ran on a robot, on what evidence and on whose word"),
    "record": ("incidents", "have the flight recorder write the last seconds"),
    "incidents": ("incidents", "turn incidents into regression scenarios, and report their coverage"),
    "identify": ("twin", "fit delay, gains, friction and mass to recordings"),
    "world": ("twin", "build a world from a map, a bag's scans or a 3D scan"),
    "drift": ("twin", "hold the twin against new recordings"),
    "train": ("train", "train a small policy, or a correction or an estimator for a frozen one"),
    "ranges": ("train", "print the randomization ranges for Isaac Lab or mjlab"),
    "schema": ("schema", "print the JSON Schema of a kind of file, for editors"),
    "status": ("control", "show who drives, and why a rollback or a stop happened"),
    "arm": ("control", "bring the robot to its start pose and let it drive"),
    "stop": ("control", "stop the robot"),
    "rollback": ("control", "give authority back to the incumbent for good"),
}


def _parser(wanted: str | None, program: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=program,
        description="The release pipeline for learned robot policies.",
        epilog="Exit status: 0 pass, 1 fail, 2 bad input or set-up, 3 inconclusive.",
    )
    parser.add_argument("--version", action="version", version=f"sim2real_ros {__version__}")
    verbs = parser.add_subparsers(dest="verb", required=True, metavar="VERB")
    for verb, (name, summary) in VERBS.items():
        # No abbreviations: a script that used one would break when a flag is added.
        verb_parser = verbs.add_parser(verb, help=summary, description=summary, allow_abbrev=False)
        # Only the verb in use is imported, so that `stop` starts fast and needs no simulator.
        if verb == wanted:
            module = importlib.import_module(f"sim2real_ros.cli.{name}")
            module.add_arguments(verb_parser)
            verb_parser.set_defaults(run=module.run)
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
        arguments = _parser(words[0] if words else None, program).parse_args(words)
        return int(arguments.run(arguments))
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
