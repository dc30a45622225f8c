"""The files that a format's reader works from."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sim2real_ros.importing.body import Body
from sim2real_ros.importing.formats.config import Config
from sim2real_ros.importing.network import ImportedNetwork


@dataclass(frozen=True)
class Sources:
    policy: Path
    body: Body
    configs: Sequence[Config] = ()
    # The MJCF of the training, if that was given as a config beside another model.
    training_body: Body | None = None
    # None while the configs are checked, which comes first because it needs no PyTorch.
    network: ImportedNetwork | None = None

    @property
    def metadata(self) -> dict[str, str]:
        return self.network.metadata if self.network else {}

    @property
    def inputs(self) -> int | None:
        return sum(self.network.inputs.values()) if self.network else None

    @property
    def outputs(self) -> int | None:
        return next(iter(self.network.outputs.values())) if self.network else None

    def with_network(self, network: ImportedNetwork) -> "Sources":
        return dataclasses.replace(self, network=network)
