"""Runs sim2real, and installs PyTorch at the moment when it is imported. Bad input is refused before that."""

import importlib
import subprocess
import sys
from pathlib import Path

_PINS = Path(__file__).parent / "pins"


class Installer:
    """An import hook that finds nothing itself."""

    def __init__(self, ready: Path) -> None:
        self._ready = ready

    def find_spec(self, name: str, *_: object) -> None:
        if name not in ("torch", "stable_baselines3") or self._ready.exists():
            return
        print("run: Installing PyTorch and Stable-Baselines3 (once, up to 5 GB)", file=sys.stderr)
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--root-user-action=ignore"]
        pins = ["--requirement", str(_PINS / "torch.txt"), "--constraint", str(_PINS / "pip.txt")]
        if subprocess.run(pip + pins, stdout=sys.stderr, check=False).returncode:
            raise SystemExit(2)
        self._ready.touch()
        importlib.invalidate_caches()


if __name__ == "__main__":
    from sim2real_ros.cli.main import main

    sys.meta_path.insert(0, Installer(Path(sys.argv.pop(1), ".torch-ready")))
    sys.exit(main())
