# Imported from policy.pt, env.yaml, ur10_robot.urdf, read as Isaac Lab's env.yaml.

format: 1
name: ur10
model: ${SIM2REAL_DATA}/policies/ur10/example-robot-data/robots/ur_description/urdf/ur10_robot.urdf

joints:
  shoulder_pan_joint: {position: [-6.28318530718, 6.28318530718], velocity: 2.16, effort: 87.0}
  shoulder_lift_joint: {position: [-6.28318530718, 6.28318530718], velocity: 2.16, effort: 87.0}
  elbow_joint: {position: [-3.14159265359, 3.14159265359], velocity: 3.15, effort: 87.0}
  wrist_1_joint: {position: [-6.28318530718, 6.28318530718], velocity: 3.2, effort: 87.0}
  wrist_2_joint: {position: [-6.28318530718, 6.28318530718], velocity: 3.2, effort: 87.0}
  wrist_3_joint: {position: [-6.28318530718, 6.28318530718], velocity: 3.2, effort: 87.0}

# Assumed: the driver takes targets with gains; docs/topics.md has the other forms. Add its `timeout`.
command: {type: joint_targets}

# Assumed: policies ask for torque by aiming far past a joint's range. Gains may be twice the imported
# ones.
limits: {target_margin: 3.0, kp: 1600.0, kd: 80.0}

# Assumed: arming brings the robot to the policy's default pose.
start:
  pose:
    shoulder_pan_joint: 0.0
    shoulder_lift_joint: -1.712
    elbow_joint: 1.712
    wrist_1_joint: 0.0
    wrist_2_joint: 0.0
    wrist_3_joint: 0.0
  kp: 800.0
  kd: 40.0

# Assumed: a stopped arm holds still.
safe_command: {mode: hold, kd: 40.0}

simulation:
  # Assumed: from the masses and kp, the stiffest mode is 1259 rad/s.
  step: 0.001
  # Assumed: the engine applies kd, to stay stable. (From the masses and kd, the fastest damping rate is
  # 79212/s.)
  joint_damping: 40.0
  scenario: task.yaml

# Assumed: each goal is one episode. A canary gives each episode to one policy.
episodes: {timeout: 5.0, between: incumbent}

# Add the cell's `table`, `workspace` and `keep_out`: see docs/arms.md.
arm:
  tool:
    link: ee_link
    # In simulation the policy reaches its goals with these axes, so the training's model had them.
    rpy: [1.5707963, 0.0, 0.0]
  # Assumed: as in training, the driver does not bear the arm's weight.
  compensates_gravity: false
  # Assumed: m/s. The training had no limit, so the policy asks for jumps.
  tool_speed: 1.0
