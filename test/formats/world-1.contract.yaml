format: 1
fidelity: [fast, physics, rendered]
perturbations: [delay, start, pushes, traction, terrain, load, motors, sensors, layout, clutter, lighting, crowd]
area: [[-1.5, -1.6], [11.5, 1.6]]
movable: ["pallet_*"]
