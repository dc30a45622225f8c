# This workflow passes actionlint, but has never run. See docs/contributing.md#continuous-integration.
name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  pinned:
    name: ./run test
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/cache@v4
        with:
          path: ~/.cache/sim2real_ros/jetty-*
          key: environment-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('environment/pins/*') }}
      - run: ./run test

  jazzy:
    name: colcon and the launch tests on ROS 2 Jazzy
    runs-on: ubuntu-24.04
    container: ros:jazzy
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    env:
      DEBIAN_FRONTEND: noninteractive
      PIP_BREAK_SYSTEM_PACKAGES: "1"
      ROS_AUTOMATIC_DISCOVERY_RANGE: LOCALHOST
      GZ_IP: 127.0.0.1
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/sim2real_ros
          persist-credentials: false
      - name: Install Gazebo's Python bindings, which ROS does not package
        run: |
          apt-get update
          apt-get install -y curl python3-pip
          key=/usr/share/keyrings/gazebo.gpg
          curl -fsSL https://packages.osrfoundation.org/gazebo.gpg -o "$key"
          echo "deb [signed-by=$key] https://packages.osrfoundation.org/gazebo/ubuntu-stable noble main" \
            > /etc/apt/sources.list.d/gazebo.list
          apt-get update
          apt-get install -y python3-gz-sim8 python3-gz-math7 python3-sdformat14
      - name: Install the other dependencies, as docs/install.md says
        run: |
          source /opt/ros/jazzy/setup.bash
          rosdep update --rosdistro jazzy
          rosdep install --from-paths src --ignore-src -y
          pip install --user msgspec securesystemslib mcap cma greenlet "plotly>=5.18" "numpy<2"
          pip install --user trimesh pycollada plyfile pypcd4 "numpy<2"
          pip install --user "websockets>=15" pyzmq msgpack-numpy pyarrow av "numpy<2"
          pip install --user onnx "numpy<2"
      - name: Build
        run: |
          source /opt/ros/jazzy/setup.bash
          colcon build --packages-select sim2real_ros
      - name: Run the launch tests
        run: |
          source install/setup.bash
          ros2 sim2real --help
          # Without these two the launch tests are skipped, and colcon counts that as a success.
          python3 -c "import launch_pytest, launch_ros"
          colcon test --packages-select sim2real_ros --event-handlers console_direct+ --pytest-args test/launch
          colcon test-result --verbose
