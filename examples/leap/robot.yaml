# The LEAP hand, palm up, from MuJoCo Playground's model of it.
format: 1
name: leap
model: ${SIM2REAL_DATA}/policies/leap/leap_rh_mjx.xml

joints:
  if_mcp: {position: [-0.314, 2.23], effort: 0.2196}
  if_rot: {position: [-1.047, 1.047], effort: 0.2196}
  if_pip: {position: [-0.506, 1.885], effort: 0.2196}
  if_dip: {position: [-0.366, 2.042], effort: 0.2196}
  mf_mcp: {position: [-0.314, 2.23], effort: 0.2196}
  mf_rot: {position: [-1.047, 1.047], effort: 0.2196}
  mf_pip: {position: [-0.506, 1.885], effort: 0.2196}
  mf_dip: {position: [-0.366, 2.042], effort: 0.2196}
  rf_mcp: {position: [-0.314, 2.23], effort: 0.2196}
  rf_rot: {position: [-1.047, 1.047], effort: 0.2196}
  rf_pip: {position: [-0.506, 1.885], effort: 0.2196}
  rf_dip: {position: [-0.366, 2.042], effort: 0.2196}
  th_cmc: {position: [-0.349, 2.094], effort: 0.2196}
  th_axl: {position: [-0.349, 2.094], effort: 0.2196}
  th_mcp: {position: [-0.47, 2.443], effort: 0.2196}
  th_ipl: {position: [-1.34, 1.88], effort: 0.2196}

objects:
  cube: {}
episodes: {timeout: 16}

# A target that is cut at 20 Hz would give less than full torque for most of a tick.
command: {type: joint_targets, timeout: 0.25, limits_effort: true}
# The policy asks for full torque by aiming far ahead.
limits: {kp: 6, kd: 0.4, torque_factor: 50}
start:
  pose: {"?f_mcp": 0.8, "?f_rot": 0, "?f_pip": 0.8, "?f_dip": 0.8, th_cmc: 0.8, th_axl: 0.8, th_mcp: 0.8, th_ipl: 0}
  kp: 3
safe_command: {mode: hold}

simulation:
  base: fixed
  spawn_height: 0.25
  scenario: hold.yaml
