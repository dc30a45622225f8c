"""The plant paced by a steady clock, behind a link that delays and loses messages."""

import heapq

import numpy as np

from sim2real_ros.metrics.records.nodes import PlantRecord
from sim2real_ros.robot.commands import Command
from sim2real_ros.robot.samples import Sample
from sim2real_ros.robot.time import SECOND, nanoseconds
from sim2real_ros.sim.plant import Plant
from sim2real_ros.sim.scenario.perturbations import Perturbations

_REMEMBERED = 1024
_LINK_STREAM = 4


class RealTimePlant:
    """Each period is simulated once it is over, so a command acts at the moment at which it arrived."""

    def __init__(
        self, plant: Plant, link: Perturbations | None, seed: int, now: int, system_time: int
    ) -> None:
        """With a `link`, stamps are system time, as a real driver's are; without one, sim time."""
        self._plant, plant.may_restart = plant, False
        self._link = link
        self._random = np.random.default_rng([seed, _LINK_STREAM])
        self._began, self._system_time = now, system_time
        self._ticked_at = now
        self._ticks = 0
        self._running = False
        self._in_flight: list[tuple[int, int, dict[str, Sample]]] = []
        self._observed: dict[int, int] = {}
        self._slipped = self._overruns = 0
        self.finished = False

    def clock_at(self, steady: int) -> int:
        """The bench's own clock, which may be made to differ from the system's."""
        offset, drift = (self._link.clock_offset, self._link.clock_drift) if self._link else (0.0, 0.0)
        return self._system_time + nanoseconds(offset) + round((steady - self._began) * (1 + drift))

    def _crossing(self) -> int | None:
        """How long a message takes, or None if it is lost."""
        if self._link is None:
            return 0
        jitter = (self._link.link_jitter or 0.0) * self._random.standard_normal()
        delay = (self._link.link_delay or 0.0) + jitter
        return None if self._random.random() < (self._link.link_loss or 0.0) else nanoseconds(max(delay, 0.0))

    def receive(self, stamp: int, command: Command, arrival: int) -> None:
        if self._plant.released and (crossing := self._crossing()) is not None:
            into_period = min(max(arrival - self._ticked_at, 0), self._plant.period)
            self._plant.receive(command, self._plant.time + into_period + crossing, self._observed.get(stamp))

    def _tick(self, now: int) -> None:
        plant = self._plant
        self._ticked_at += plant.period
        # Catching up would give the nodes a burst of old samples, so the plant's time stands still instead.
        if (late := now - self._ticked_at) > plant.period:
            self._ticked_at = now
            self._slipped += late * self._running
            self._overruns += self._running
        if self._running:
            plant.advance()
        self._running = plant.released
        self._ticks += 1
        stamp = self.clock_at(self._ticked_at) if self._link else self._ticks * plant.period
        samples = plant.sense(stamp)
        self.finished = plant.finished()
        if self._running:
            self._observed[stamp] = plant.time
            if len(self._observed) > _REMEMBERED:
                del self._observed[next(iter(self._observed))]
        if (crossing := self._crossing()) is not None:
            heapq.heappush(self._in_flight, (self._ticked_at + crossing, stamp, samples))

    def poll(self, now: int) -> list[tuple[int, dict[str, Sample]]]:
        """Simulate what is due, and return the samples that have crossed the link, with their stamps."""
        # What is due goes out first, or the time that the physics takes would be added to the link's delay.
        if not (arrived := self._arrived(now)) and now >= self._ticked_at + self._plant.period:
            self._tick(now)
        return arrived or self._arrived(now)

    def _arrived(self, now: int) -> list[tuple[int, dict[str, Sample]]]:
        arrived = []
        while self._in_flight and self._in_flight[0][0] <= now:
            arrived.append(heapq.heappop(self._in_flight)[1:])
        return arrived

    def wake_at(self) -> int:
        return min([self._ticked_at + self._plant.period] + [entry[0] for entry in self._in_flight[:1]])

    def record(self) -> PlantRecord:
        record = self._plant.record()
        record.trace_sha256, record.slipped_seconds = None, self._slipped / SECOND
        record.overruns = self._overruns
        return record
