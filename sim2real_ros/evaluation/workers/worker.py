"""The process in which simulations run, so that their crash or hang takes nothing else along."""

import contextlib
import logging
import shutil
import sys
import traceback
from multiprocessing.connection import Connection
from pathlib import Path

from sim2real_ros.evaluation.workers.cores import run_as_batch
from sim2real_ros.evaluation.workers.heartbeat import heartbeat
from sim2real_ros.files.errors import InputError

DONE, REFUSED, RAISED, ALIVE = "done", "refused", "raised", "alive"


def serve(connection: Connection, folder: Path) -> None:
    heartbeat.send = lambda: connection.send((ALIVE, None))
    while True:
        function, argument, packs = connection.recv()
        try:
            for pack in packs:
                pack.unpack(folder / pack.digest)
            answer = DONE, function(argument, folder)
        except InputError as error:
            answer = REFUSED, str(error)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            answer = RAISED, f"{error!r} at {Path(place.filename).name}:{place.lineno}"
        connection.send(answer)


def main() -> None:
    # The coordinator has read the same files, and given their warnings.
    logging.basicConfig(level=logging.ERROR)
    run_as_batch()
    folder = Path(sys.argv[2])
    with contextlib.suppress(EOFError, OSError):
        serve(Connection(int(sys.argv[1])), folder)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
