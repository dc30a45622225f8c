"""A MuJoCo step in which what slides stays on the floor, as it does in Gazebo.

MuJoCo's contacts are convex, which lifts a sliding body at friction times slip speed, and the lift buys it
grip. Taking that term out of each contact's target (de Saxcé's correction) gives Coulomb's law back.
"""

import mujoco
import numpy as np

# The slip depends on the forces, so they are solved again with the better guess.
_PASSES = 2


def step_without_lift(model: mujoco.MjModel, data: mujoco.MjData) -> None:
    """For elliptic cones, where a contact's rows are its normal and two tangents."""
    mujoco.mj_step1(model, data)
    if data.ncon:
        contacts, target = data.contact, data.efc_aref
        rubbing = (contacts.efc_address >= 0) & (contacts.dim == 3)
        rows, friction = contacts.efc_address[rubbing], contacts.friction[rubbing, 0]
        normal, slip = target[rows], target.copy()
        target[rows] = normal - friction * np.hypot(slip[rows + 1], slip[rows + 2])
        for _ in range(_PASSES):
            mujoco.mj_fwdActuation(model, data)
            mujoco.mj_fwdAcceleration(model, data)
            mujoco.mj_fwdConstraint(model, data)
            mujoco.mj_mulJacVec(model, data, slip, data.qacc)
            slip += data.efc_R * data.efc_force - target
            target[rows] = normal - friction * np.hypot(slip[rows + 1], slip[rows + 2])
    mujoco.mj_step2(model, data)
