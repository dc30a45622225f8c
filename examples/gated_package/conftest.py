pytest_plugins = ["sim2real_ros.testing"]
