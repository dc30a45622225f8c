"""A rollout's status for Prometheus, under the names of result.json."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import GaugeMetricFamily

from sim2real_ros.files.errors import InputError
from sim2real_ros.release.fleet.progress import COMPLETE, PAUSED, REVERTED, UNDER_WAY
from sim2real_ros.release.records import RolloutStatus


class FleetMetrics:
    def __init__(self, address: str, port: int, status: RolloutStatus) -> None:
        # Replaced whole by the node's thread, and only read by the server's.
        self.status = status
        registry = CollectorRegistry()
        registry.register(self)  # type: ignore[arg-type,unused-ignore]
        try:
            start_http_server(port, address, registry)
        except (OSError, OverflowError) as error:
            fix = "Set `metrics_port`; 0 is none."
            raise InputError(f"The metrics cannot be served on {address}:{port} ({error}). {fix}") from error

    def collect(self) -> Iterator[GaugeMetricFamily]:
        status = self.status
        labels, about = ["fleet", "bundle"], [status.fleet, status.bundle]
        for name, value in (status.metrics | {"wave": status.wave, "waves": status.waves}).items():
            # What was not observed is left out, and never 0.
            if value is not None:
                family = GaugeMetricFamily(f"sim2real_{name}", name.replace("_", " "), labels=labels)
                family.add_metric(about, value)
                yield family
        states = {each: each == status.state for each in (UNDER_WAY, PAUSED, COMPLETE, REVERTED)}
        groups = ("rollout_state", "state", states), ("robots", "condition", status.conditions)
        for name, label, values in groups:
            family = GaugeMetricFamily(f"sim2real_{name}", f"by {label}", labels=[*labels, label])
            for key, value in values.items():
                family.add_metric([*about, key], float(value))
            yield family
