"""Makes a conda environment on a machine with no conda: rattler_create.py PREFIX PIN..."""

import asyncio
import os
import sys

import rattler


async def create(prefix: str, pins: list[str]) -> None:
    print("Solving")
    records = await rattler.solve(["conda-forge"], pins, virtual_packages=rattler.VirtualPackage.detect())
    print(f"Downloading and linking {len(records)} packages")
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(create(sys.argv[1], sys.argv[2:]))
    # Rattler's worker threads may still call into the interpreter while it shuts down.
    sys.stdout.flush()
    os._exit(0)
