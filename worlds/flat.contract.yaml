format: 1
fidelity: [fast, physics]
perturbations: [delay, start, pushes, traction, terrain, load, motors, sensors, clutter, crowd]
area: [[-6, -8], [14, 8]]
