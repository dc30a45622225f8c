format: 1
name: rubble
duration: 6
perturbations: {step_height: [0.02, 0.08], height_map_shift: [-0.03, 0.03]}
