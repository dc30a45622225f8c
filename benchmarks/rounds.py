"""Interleaved rounds whose results are kept, so that an interrupted benchmark goes on."""

import argparse
import json
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sim2real_ros.files.storage import write_json
from sim2real_ros.stages.child_processes import start_tied


def parser_for(description: str | None, name: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), f"sim2real-{name}"))
    return parser


def kept(path: Path, measure: Callable[[], Any]) -> Any:
    if not path.exists():
        write_json(path, measure())
    return json.loads(path.read_bytes())


def interleaved(work: Path, rounds: int, measures: Mapping[str, Callable[[], Any]]) -> list[dict[str, Any]]:
    return [
        {name: kept(work / f"{name}-{number}.json", measure) for name, measure in measures.items()}
        for number in range(rounds)
    ]


@contextmanager
def busy_core() -> Iterator[None]:
    """Another program, in a session of its own as each of our nodes is."""
    process = start_tied([sys.executable, "-c", "while True: pass"])
    try:
        yield
    finally:
        process.kill()
        process.wait()


def median_of(rounds: list[dict[str, Any]], figure: Callable[[dict[str, Any]], float]) -> float:
    return statistics.median(map(figure, rounds))
