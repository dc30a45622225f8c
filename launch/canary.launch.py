"""The candidate gains authority in steps, and is rolled back if it misbehaves."""

from launch import LaunchDescription

from sim2real_ros.stages.launching import stage_description


def generate_launch_description() -> LaunchDescription:
    return stage_description("canary")
