"""A controller board in the loop: it gets the simulated sensors, and its commands drive the plant."""

from collections import deque
from collections.abc import Iterator, Mapping

from sim2real_ros.hil import frames
from sim2real_ros.hil.channel import Channel
from sim2real_ros.hil.links import Link
from sim2real_ros.hil.payloads import command_in, state_values
from sim2real_ros.robot.commands import Command
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.samples import NoSample, Sample


class Board:
    def __init__(self, url: str, robot: Robot) -> None:
        self.channel = Channel(Link(url))
        self._robot = robot
        # The time of each state frame, which a command echoes, and the stamp of its samples.
        self._stamps: deque[tuple[int, int]] = deque(maxlen=256)
        self._samples: dict[str, Sample] = {}
        self.answers = False

    def sense(self, stamp: int, samples: Mapping[str, Sample], running: bool, now: int) -> None:
        # A frame holds every sensor, so one that is missing leaves its last sample there.
        self._samples |= {name: each for name, each in samples.items() if not isinstance(each, NoSample)}
        flags = frames.IN_CONTROL * running
        self._stamps.append((self.channel.send(frames.STATE, state_values(self._samples), now, flags), stamp))

    def commands(self, now: int) -> Iterator[tuple[int, Command]]:
        """Each with the stamp of the samples that it answers."""
        for frame in self.channel.receive(now):
            if frame.kind == frames.COMMAND and (command := command_in(frame, self._robot)) is not None:
                self.answers = True
                yield (
                    next((stamp for sent, stamp in reversed(self._stamps) if sent == frame.echo), 0),
                    command,
                )
