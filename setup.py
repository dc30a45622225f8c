import re
import sys
from pathlib import Path

from setuptools import find_packages, setup

PACKAGE = "sim2real_ros"
ROOT = Path(__file__).parent
ASSETS = ("launch", "config", "worlds", "examples", "deploy", "firmware")
MESHES = ["trimesh>=4.6", "pycollada>=0.8"]
SCANS = [*MESHES, "plyfile>=1.0", "pypcd4>=1.1"]
PHOTOS = ["av>=14.1", "pycolmap>=4.0"]
SERVE = ["msgpack>=1.0", "pyzmq>=24", "websockets>=15"]
DATASETS = ["av>=12", "pyarrow>=15"]
TRAIN = [*MESHES, "gymnasium>=1.0", "mujoco>=3.3", "onnx>=1.16", "scikit-learn>=1.4"]
NODES = (
    "policy_runner",
    "latency_monitor",
    "shadow_comparator",
    "canary_supervisor",
    "motion_recorder",
    "rehearsal",
    "driver_bridge",
    "gz_bridge",
    "hil_bridge",
    "flight_recorder",
    "fleet_agent",
    "rollout_coordinator",
)


def version() -> str:
    source = (ROOT / PACKAGE / "__init__.py").read_text(encoding="utf-8")
    return re.findall(r'^__version__\b.*= *"(.+)"', source, re.MULTILINE)[0]


def data_files() -> list[tuple[str, list[str]]]:
    files = [
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
    ]
    for folder in ASSETS:
        for path in sorted((ROOT / folder).rglob("*")):
            relative = path.relative_to(ROOT)
            if path.is_file() and "__pycache__" not in relative.parts:
                files.append((f"share/{PACKAGE}/{relative.parent}", [str(relative)]))
    if {"bdist_wheel", "editable_wheel"}.isdisjoint(sys.argv):
        # colcon puts the console scripts in lib/, for `ros2 run`, but only bin/ on PATH.
        files.append(("bin", ["environment/bin/sim2real"]))
    return files


setup(
    name=PACKAGE,
    version=version(),
    description="The release pipeline for learned robot policies: sim, HIL, shadow and canary.",
    maintainer="sim2real_ros maintainers",
    maintainer_email="maintainers@example.org",
    license="Apache-2.0",
    python_requires=">=3.11",
    packages=find_packages(include=[PACKAGE, f"{PACKAGE}.*"]),
    package_data={"": ["py.typed", "**/*.j2", "**/*.css", "**/*.js", "**/*.html", "**/*.json", "**/*.h"]},
    include_package_data=False,
    data_files=data_files(),
    zip_safe=False,
    install_requires=[
        "cma>=3.3",
        "cryptography>=41",
        "greenlet>=3.0",
        "jinja2>=3.1",
        "matplotlib>=3.6",
        "mcap>=1.1",
        "msgspec>=0.18",
        "numpy>=1.26",
        "onnxruntime>=1.24",
        "pillow>=9.0",
        "plotly>=5.18",
        "prometheus-client>=0.19",
        "protobuf>=4.21",
        "psutil>=5.9",
        "pyyaml>=6.0",
        "rich>=13.3",
        "rosbags>=0.10",
        "ruamel.yaml>=0.17.21",
        "scipy>=1.11",
        "securesystemslib>=1.0",
        "tornado>=6.3",
        "transforms3d>=0.4.1",
        "zstandard>=0.19",
    ],
    extras_require={
        "arm": [*MESHES, "pin>=3.4"],
        "cameras": [*MESHES, "mujoco>=3.5"],
        "dask": ["distributed>=2024.1"],
        "datasets": DATASETS,
        "hil": ["pyserial>=3.5", "python-can>=4.3"],
        "import": [*MESHES, "onnx>=1.16", "xacro>=2.0"],
        "meshes": MESHES,
        "mujoco": [*MESHES, "mujoco>=3.3"],
        "photos": PHOTOS,
        "ppo": [*TRAIN, "stable-baselines3>=2.4"],
        "ros-wheels": [
            "ros-jazzy-common-interfaces==5.3.6",
            "ros-jazzy-rclpy==7.1.6",
            "ros-jazzy-rmw-fastrtps-cpp==8.4.3",
        ],
        "scans": SCANS,
        "serve": SERVE,
        "test": [
            *PHOTOS,
            *SCANS,
            *SERVE,
            *DATASETS,
            "msgpack-numpy>=0.4.8",
            "build>=1.0",
            "cyclonedds>=11.0",
            "hypothesis>=6.90",
            "jsonschema>=4.10",
            "onnx>=1.16",
            "playwright>=1.40",
            "pyserial>=3.5",
            "python-can>=4.3",
            "pytest>=7.4,<8.4",  # 8.4 broke launch_pytest.
            "pytest-timeout>=2.2",
        ],
        "torch": [*MESHES, "onnx>=1.16", "torch>=2.2"],
        "train": TRAIN,
        "unitree": ["cyclonedds>=11.0"],
    },
    entry_points={
        "console_scripts": [
            f"sim2real = {PACKAGE}.cli.main:main",
            *(f"{node} = {PACKAGE}.nodes.{node}:main" for node in NODES),
        ],
        "ros2cli.command": [f"sim2real = {PACKAGE}.cli.ros2_verb:Sim2RealCommand"],
    },
)
