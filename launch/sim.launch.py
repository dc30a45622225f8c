"""The policy drives a simulated robot, in lockstep."""

from launch import LaunchDescription

from sim2real_ros.stages.launching import stage_description


def generate_launch_description() -> LaunchDescription:
    return stage_description("sim")
