"""The plant's side of a lockstep run, whatever carries the messages."""

from collections.abc import Callable

from sim2real_ros.robot.commands import Command
from sim2real_ros.robot.samples import Sample
from sim2real_ros.sim.plant import Plant

Exchange = Callable[[int, dict[str, Sample]], Command | None]


def run_lockstep(plant: Plant, exchange: Exchange, arm: Callable[[], bool]) -> None:
    """`exchange` hands out one tick's samples and returns the command that answers them."""
    # The first tick shows the supervisor a standing robot, so that it can be armed.
    stamp = plant.period
    exchange(stamp, plant.sense(stamp))
    if not arm():
        return
    plant.release()
    while True:
        stamp += plant.period
        command = exchange(stamp, plant.sense(stamp))
        if plant.finished():
            return
        if command is not None:
            plant.receive(command, plant.time, plant.time)
        plant.advance()
