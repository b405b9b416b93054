# An FR3 under franka_ros2, with CRISP's Cartesian impedance controller. Add a camera's lines to it.
/**:
  ros__parameters:
    base_frame: base        # the frame_id of current_pose; fr3_link0 in older descriptions
    arm:
      # CRISP's end_effector_frame and the robot's own end effector must both be fr3_hand_tcp.
      flange_to_frame_m: 0.1034
    lab:
      topics:
        arm/pose: /franka_robot_state_broadcaster/current_pose
        arm/wrench: /franka_robot_state_broadcaster/external_wrench_in_base_frame
        # CRISP ignores frame_id and stamps, and all targets while a second node publishes here.
        arm/target_pose: /target_pose
