"""Whether the candidate had only a part of the command before an incident."""

import numpy as np

from sim2real_ros.incidents.archive import Incident
from sim2real_ros.incidents.bags import Bag
from sim2real_ros.incidents.playback import APPLIED, PROPOSED, Playback
from sim2real_ros.robot.commands import CANDIDATE
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.time import SECOND

# A harm shows a little later than its cause, perhaps in the rest after a graded turn.
_LATELY = SECOND


def was_blended(incident: Incident, robot: Robot) -> bool:
    """True if what was sent in the candidate's name was not its proposal, or its turn was slowed."""
    stamp, proposed, sent = incident.note.event.stamp, {}, []
    for role, _, value in Playback(Bag(incident.path), robot, {APPLIED, PROPOSED}, incident.note.namespace):
        if value.command is not None and 0 <= stamp - value.stamp <= _LATELY:
            if role == PROPOSED:
                proposed[value.stamp] = value.command
            elif value.source == CANDIDATE:
                sent.append(value)
    return any(
        each.speed < 1
        or not np.allclose(each.command, proposed.get(each.stamp, each.command), equal_nan=True)
        for each in sent
    )
