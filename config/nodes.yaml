# A sample for --params-file, or params_file:= in launch. These override what the stage sets.
# A result records them. Those below are harmless; one that changes the test keeps a pass from promoting.
# The runners are named incumbent_runner and candidate_runner.

/**:
  ros__parameters:
    # In lockstep, seconds after which a silent runner is dropped. Raise it to use a debugger.
    hang_timeout: 10.0
    # For --plant external on your own simulator, which publishes /clock:
    # use_sim_time: true

/**/latency_monitor:
  ros__parameters:
    # Further topics to time. One that stops is an alarm.
    topics: [odom]
