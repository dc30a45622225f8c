# MuJoCo Playground's cube reorientation.
format: 1
name: leap/reorient
model: ${SIM2REAL_DATA}/policies/leap/policy.onnx
rate: 20

joints:
  [if_mcp, if_rot, if_pip, if_dip, mf_mcp, mf_rot, mf_pip, mf_dip,
   rf_mcp, rf_rot, rf_pip, rf_dip, th_cmc, th_axl, th_mcp, th_ipl]

observations:
  - {term: joint_position}
  - {term: joint_error}
  # The palm's grasp site less the cube.
  - {term: object_pose, object: cube, rotation: none, offset: [0.11, 0, 0.03], scale: -1}
  - {term: object_pose, object: cube, minus: goal, position: false, rotation: last_rows}
  - {term: last_action}

actions:
  - type: position
    relative_to: last_target
    scale: 0.5
    kp: 3
    kd: 0
    target_min: {"?f_mcp": -0.314, "?f_rot": -1.047, "?f_pip": -0.506, "?f_dip": -0.366,
                 th_cmc: -0.349, th_axl: -0.349, th_mcp: -0.47, th_ipl: -1.34}
    target_max: {"?f_mcp": 2.23, "?f_rot": 1.047, "?f_pip": 1.885, "?f_dip": 2.042,
                 th_cmc: 2.094, th_axl: 2.094, th_mcp: 2.443, th_ipl: 1.88}
