rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  duration:
    nanoseconds: 1000000000
  files:
  - duration:
      nanoseconds: 1000000000
    message_count: 358
    path: bag_0.mcap
    starting_time:
      nanoseconds_since_epoch: 1920000000
  message_count: 358
  relative_file_paths:
  - bag_0.mcap
  starting_time:
    nanoseconds_since_epoch: 1920000000
  storage_identifier: mcap
  topics_with_message_count:
  - message_count: 51
    topic_metadata:
      name: /cmd_vel
      offered_qos_profiles: ''
      serialization_format: cdr
      type: geometry_msgs/msg/TwistStamped
  - message_count: 51
    topic_metadata:
      name: /imu
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/Imu
  - message_count: 51
    topic_metadata:
      name: /odom
      offered_qos_profiles: ''
      serialization_format: cdr
      type: nav_msgs/msg/Odometry
  - message_count: 51
    topic_metadata:
      name: /joint_states
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
  - message_count: 51
    topic_metadata:
      name: /incumbent/proposal
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
  - message_count: 51
    topic_metadata:
      name: /candidate/proposal
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
  - message_count: 51
    topic_metadata:
      name: /canary_supervisor/applied
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/JointState
  - message_count: 1
    topic_metadata:
      name: /canary_supervisor/events
      offered_qos_profiles: ''
      serialization_format: cdr
      type: std_msgs/msg/String
  version: 5
