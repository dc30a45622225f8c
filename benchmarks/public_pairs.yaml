# Other people's policies and models. A file is OWNER/REPOSITORY/PATH, and `commits` says which version.
commits:
  abizovnuralem/go2_omniverse: 4fe04f0
  art-e-fact/go2-example: d458ffc
  bakunstephan/merkoval-quadruped: 8310a9e
  chenci107/Unitree_Go2_Deployment: d6e51e1
  DevMarkusLejon/RLonSpot: 43fcf22
  ElianoMarques/rl_g1_2026: cd044e5
  FeilongY/legged: 58f82b1
  felipeosmar/unitree_rl_mjlab: a31f350
  fumito072/GO2: 0cd9925
  google-deepmind/mujoco_playground: d5e6b47
  iit-DLSLab/basic-locomotion-dls-isaaclab: fe25711
  isaac-sim/IsaacSim-ros_workspaces: dd3eeed
  iui-whgi/unitree_rl_gym_go2: 9e49c14
  katazen/unitree_rl_lab: fea4bcd
  LHE9898/G1-bow: dd23fe4
  littlebearqqq/legged_gym_go2: 108666f
  ManasLeggedGym/unitree_rl_mjlab: 20ab78e
  mht3/softmimic_mjlab: 87fc87f
  OpenMind/OM1-sim: 271cf6f
  PMY9527/unitree_rl_lab: 25d7e9f
  ttktjmt/mjswan: c481ed6
  unitreerobotics/unitree_rl_gym: 276801e
  unitreerobotics/unitree_ros: d6f13aa
  wty-yy/go2_rl_gym: 4ec4193
  xNboWan/go2: 562efe8

# Without `config`, import finds it beside the policy, or needs none.
pairs:
  isaac_sim_h1:
    policy: isaac-sim/IsaacSim-ros_workspaces/jazzy_ws/src/humanoid_locomotion_policy_example/h1_fullbody_controller/policy/h1_policy.pt
    config: isaac-sim/IsaacSim-ros_workspaces/jazzy_ws/src/humanoid_locomotion_policy_example/h1_fullbody_controller/policy/h1_env.yaml
    model: unitreerobotics/unitree_ros/robots/h1_description/urdf/h1.urdf
  openmind_go2:
    policy: OpenMind/OM1-sim/isaac_sim/checkpoints/go2/exported/policy.onnx
    model: &go2 unitreerobotics/unitree_ros/robots/go2_description/urdf/go2_description.urdf
  openmind_g1:
    policy: OpenMind/OM1-sim/isaac_sim/checkpoints/g1/exported/policy.pt
    model: &g1 unitreerobotics/unitree_ros/robots/g1_description/g1_29dof_rev_1_0.urdf
  rl_g1_2026:
    policy: ElianoMarques/rl_g1_2026/exported/policy.onnx
    model: &g1_23 unitreerobotics/unitree_ros/robots/g1_description/g1_23dof_rev_1_0.urdf
  go2_example_rough:
    policy: art-e-fact/go2-example/policy/policy.pt
    model: *go2
  fumito_go2_rough:
    policy: fumito072/GO2/policy/policy.onnx
    model: *go2
  omniverse_go2_rough:
    policy: abizovnuralem/go2_omniverse/logs/rsl_rl/unitree_go2_rough/2024-04-06_02-37-07/exported/policy.onnx
    model: *go2
  pmy_go2:
    policy: PMY9527/unitree_rl_lab/deploy/robots/go2/config/policy/velocity/v0/exported/policy.onnx
    model: *go2
  felipeosmar_g1:
    policy: felipeosmar/unitree_rl_mjlab/deploy/robots/g1/config/policy/velocity/v0/exported/policy.onnx
    model: *g1
  felipeosmar_go2:
    policy: felipeosmar/unitree_rl_mjlab/deploy/robots/go2/config/policy/velocity/v0/exported/policy.onnx
    model: *go2
  manas_go2:
    policy: ManasLeggedGym/unitree_rl_mjlab/logs/rsl_rl/go2_velocity/2026-02-10_22-25-08/exported/policy.onnx
    model: *go2
  manas_g1:
    policy: ManasLeggedGym/unitree_rl_mjlab/logs/rsl_rl/g1_velocity/2026-02-21_12-32-50/policy.onnx
    model: *g1
  mjswan_anymal_c:
    policy: ttktjmt/mjswan/examples/demo/assets/anymal_c_velocity/Mjlab-Velocity-Flat-Anymal-C.3000.onnx
    model: FeilongY/legged/resources/robots/anymal_c/urdf/anymal_c.urdf
  go2_rl_gym:
    policy: wty-yy/go2_rl_gym/deploy/pre_train/go2/go2_cts_150k.pt
    config: wty-yy/go2_rl_gym/deploy/deploy_mujoco/configs/go2.yaml
    model: wty-yy/go2_rl_gym/resources/robots/go2/urdf/go2.urdf
  legged_gym_go2:
    policy: littlebearqqq/legged_gym_go2/deploy/pre_train/go2/policy_1.pt
    config: littlebearqqq/legged_gym_go2/deploy/deploy_mujoco/configs/go2.yaml
    model: *go2
  dls_go2:
    policy: iit-DLSLab/basic-locomotion-dls-isaaclab/tested_policies/go2/2025-09-07_19-13-16_go2_cuncurrent_se/exported/policy.onnx
    model: *go2
  spot_with_arm:
    policy: DevMarkusLejon/RLonSpot/trained_policies/warmstart_locomotion_policy_2026-05-07_15-40-12/exported/policy.onnx
    model: DevMarkusLejon/RLonSpot/isaaclab_data/spot_with_arm/spot_with_arm.urdf
  unitree_h1:
    policy: unitreerobotics/unitree_rl_gym/deploy/pre_train/h1/motion.pt
    config: unitreerobotics/unitree_rl_gym/deploy/deploy_mujoco/configs/h1.yaml
    model: unitreerobotics/unitree_rl_gym/resources/robots/h1/urdf/h1.urdf
  playground_g1:
    policy: google-deepmind/mujoco_playground/mujoco_playground/experimental/sim2sim/onnx/g1_policy.onnx
    model: google-deepmind/mujoco_playground/mujoco_playground/_src/locomotion/g1/xmls/scene_mjx_feetonly_flat_terrain.xml
  playground_t1:
    policy: google-deepmind/mujoco_playground/mujoco_playground/experimental/sim2sim/onnx/t1_policy.onnx
    model: google-deepmind/mujoco_playground/mujoco_playground/_src/locomotion/t1/xmls/scene_mjx_feetonly_flat_terrain.xml
  playground_bh:
    policy: google-deepmind/mujoco_playground/mujoco_playground/experimental/sim2sim/onnx/bh_policy.onnx
    model: google-deepmind/mujoco_playground/mujoco_playground/_src/locomotion/berkeley_humanoid/xmls/scene_mjx_feetonly_flat_terrain.xml
  playground_apollo:
    policy: google-deepmind/mujoco_playground/mujoco_playground/experimental/sim2sim/onnx/apollo_policy.onnx
    model: google-deepmind/mujoco_playground/mujoco_playground/_src/locomotion/apollo/xmls/scene_mjx_feetonly_flat_terrain.xml
  # First tried when the importers were finished.
  chenci_go2:
    policy: chenci107/Unitree_Go2_Deployment/deploy/pre_train/go2/motion.pt
    config: chenci107/Unitree_Go2_Deployment/deploy/deploy_real/configs/go2.yaml
    model: *go2
  whgi_go2:
    policy: iui-whgi/unitree_rl_gym_go2/deploy/pre_train/go2/motion.pt
    config: iui-whgi/unitree_rl_gym_go2/deploy/deploy_mujoco/configs/go2.yaml
    model: *go2
  katazen_g1:
    policy: katazen/unitree_rl_lab/deploy/robots/g1_23dof/config/policy/velocity/v0/exported/policy.onnx
    model: *g1_23
  katazen_g1_qie:
    policy: katazen/unitree_rl_lab/deploy/robots/g1_23dof/config/policy/velocity/qie_v1/exported/policy.onnx
    model: *g1_23
  softmimic_g1_balance:
    policy: mht3/softmimic_mjlab/deploy/robots/g1_23dof/config/policy/static_balance/v0/exported/policy.onnx
    model: *g1_23
  xnbowan_go2:
    policy: xNboWan/go2/policy/policy.onnx
    model: *go2
  merkoval_rough:
    policy: bakunstephan/merkoval-quadruped/policy/policy.onnx
    model: bakunstephan/merkoval-quadruped/robot/urdf/Dog1.SLDASM.urdf
  g1_bow:
    policy: LHE9898/G1-bow/2026-02-26_12-40-15/exported/policy.onnx
    model: *g1
