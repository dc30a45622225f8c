<?xml version="1.0"?>
<package format="3">
  <name>gated_package</name>
  <version>1.0.0</version>
  <description>A package whose colcon test gates its own policy.</description>
  <maintainer email="maintainers@example.org">sim2real_ros maintainers</maintainer>
  <license>Apache-2.0</license>

  <test_depend>python3-pytest</test_depend>
  <test_depend>sim2real_ros</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
