"""The coordinator, which takes an approved bundle across a fleet."""

from launch import LaunchDescription

from sim2real_ros.stages.launching import rollout_description


def generate_launch_description() -> LaunchDescription:
    return rollout_description()
