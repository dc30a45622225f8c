<?xml version="1.0"?>
<!-- 0.49 kg at 0.1 m, as the logs' headers have it. At position 0 it hangs down. -->
<robot name="xl330">
  <link name="world"/>
  <joint name="clamp" type="fixed">
    <parent link="world"/>
    <child link="housing"/>
  </joint>
  <link name="housing">
    <inertial>
      <mass value="1.0"/>
      <inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="servo" type="continuous">
    <parent link="housing"/>
    <child link="pendulum"/>
    <axis xyz="0 1 0"/>
  </joint>
  <link name="pendulum">
    <inertial>
      <origin xyz="0 0 -0.1"/>
      <mass value="0.49"/>
      <inertia ixx="1e-8" iyy="1e-8" izz="1e-8" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
</robot>
