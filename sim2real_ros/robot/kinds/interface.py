"""What differs between kinds of robot. Callers ask `robot.kind`, and do not test which kind it is."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import numpy.typing as npt

from sim2real_ros.files.schema import Vector
from sim2real_ros.robot.commands import Command, Refusal
from sim2real_ros.robot.joints import Array
from sim2real_ros.robot.settings import CostName
from sim2real_ros.robot.state import RobotState

if TYPE_CHECKING:
    from sim2real_ros.robot.description import Robot

# For each channel: the index in `COMPARED` of the quantity to compare, and its two values.
Compared = tuple[npt.NDArray[np.int64], Array, Array]


class Kind(ABC):
    # Its command is a velocity of the whole robot. Prefer a method below to a test of this.
    takes_twist: ClassVar[bool]
    # It is there to travel, whatever its policy reads.
    always_travels: ClassVar[bool]
    # It must keep its own balance.
    can_fall: ClassVar[bool] = False
    # The sensor that starts a tick, and the rate in Hz that `doctor` expects of it, unless files say.
    pace: ClassVar[str]
    usual_rate: ClassVar[float]
    # What a canary compares, unless the robot file says.
    usual_costs: ClassVar[tuple[CostName, ...]]
    # What a shadow run needs, and what it reads if it is there.
    shadow_sensors: ClassVar[tuple[frozenset[str], frozenset[str]]]
    # The names of a command's columns, and the joints among them.
    channels: tuple[str, ...]
    commanded_joints: tuple[str, ...] = ()
    # Which of position, velocity and effort the command message holds for a joint.
    rows: tuple[int, ...] = ()

    def __init__(self, robot: "Robot") -> None:
        """Raises InputError if the robot file lacks what this kind needs."""
        self._robot, self._settings = robot, robot.settings

    # Commanded

    @abstractmethod
    def holding(self, pose: Array) -> Command:
        """The command that keeps the joints at `pose`."""

    def as_driven(self, command: Command) -> Command:
        """What the driver makes of a command whose message has no room for all of it."""
        return command

    def unsent_gains(self, command: Command) -> list[float]:
        """Those that the message has no room for, and that the driver must therefore be set to."""
        return []

    def on_joints(self, command: Command, scales: Vector = (1.0, 1.0, 1.0)) -> Command:
        """What a simulated driver tells the motors. `scales` are a drive's: track, left and right wheel."""
        return command

    def velocity_in(self, command: Command) -> Vector | None:
        """The velocity of the whole robot, if the command says one."""
        return None

    def manual_command(self, velocity: Vector) -> Command | None:
        """The command for an operator's velocity, or None if only a policy can make one."""
        return None

    # Limited

    @abstractmethod
    def limits(self) -> tuple[Command, Command]:
        """The lowest and the highest value in each cell of a command."""

    @abstractmethod
    def cell_name(self, cell: tuple[int, ...]) -> str: ...

    @abstractmethod
    def bounded(
        self, command: Command, source: str, state: RobotState, before: Command, seconds: float, step: float
    ) -> Command | Refusal:
        """What may follow `before` after `seconds`. It differs by at most `step`, as `change` measures."""

    def slowed(self, command: Command, speed: float) -> Command:
        """At most at `speed`, where a command can be slowed."""
        return command

    # Stopped

    @abstractmethod
    def required_sensors(self) -> set[str]:
        """Without these, and the pacing one, the robot is stopped."""

    @abstractmethod
    def safe_command(self, position: Array) -> Command:
        """The end of a stop, given the last known joint positions."""

    def keeping_grip(self, command: Command, last: Command) -> Command:
        """With a gripper told what it was `last` told, so that it drops nothing."""
        return command

    @abstractmethod
    def stop_duration(self, last: Command) -> int:
        """Of the way from the `last` command to the safe one."""

    @abstractmethod
    def stopping(self, last: Command, position: Array, elapsed: int) -> Command:
        """The command on that way, `elapsed` after it began at `position`."""

    @abstractmethod
    def probe(self, quiet: Command) -> Command | None:
        """A harmless command that shows in the sensors until the driver drops it. None if none is needed."""

    @abstractmethod
    def probe_signs(self, state: RobotState, quiet: Command) -> Array:
        """The readings in which the probe shows, the most direct one first."""

    # Blended

    @abstractmethod
    def blend(self, first: Command, second: Command, weight: float) -> Command:
        """A command whose effect is `weight` of the way from the first's to the second's."""

    # Measured

    @abstractmethod
    def change(self, command: Command, before: Command) -> float:
        """How much two commands differ, in a unit that no gain changes."""

    @abstractmethod
    def apart(self, command: Command, other: Command, state: RobotState) -> float:
        """How much the effects of two commands differ in this state, as a share of the robot's limits."""

    @abstractmethod
    def compare(self, given: Command, proposed: Command, position: Array, velocity: Array) -> Compared: ...

    @abstractmethod
    def unit(self, quantity: int, channel: int) -> str:
        """Of a quantity in `COMPARED`."""

    @abstractmethod
    def worked(self, travelled: bool, joints_moved: bool) -> bool:
        """Whether the robot did more than stand."""

    @abstractmethod
    def is_idle(self, command: Command, joint_velocity: Array) -> bool:
        """Whether a shadow run leaves this moment out."""
