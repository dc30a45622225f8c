format: 1
fidelity: [fast, physics]
perturbations: [delay, start, pushes, traction, terrain, load, motors, sensors, clutter, crowd]
# The largest rectangle of floor that was seen to be free.
area: [[2.45, -0.79], [6.21, 1.25]]
# What was never seen is filled with boxes, and no start or goal may be there.
unseen_is_blocked: true
start: [5.84, 0.86, -2.97]
goals: [[2.43, 0.26], [5.84, 0.86]]
