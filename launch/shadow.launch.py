"""The candidate proposes beside the incumbent, and has no authority."""

from launch import LaunchDescription

from sim2real_ros.stages.launching import stage_description


def generate_launch_description() -> LaunchDescription:
    return stage_description("shadow")
