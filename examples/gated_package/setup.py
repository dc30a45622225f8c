from pathlib import Path

from setuptools import setup

setup(
    name="gated_package",
    version="1.0.0",
    packages=[],
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/gated_package"]),
        ("share/gated_package", ["package.xml"]),
        ("share/gated_package/config", [str(path) for path in sorted(Path("config").iterdir())]),
    ],
    # This is how colcon knows to run pytest.
    extras_require={"test": ["pytest"]},
)
