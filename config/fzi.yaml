# An FR3 under franka_ros2, with one of FZI's Cartesian controllers. Add a camera's lines to it.
# They write positions or velocities, which a Franka does not rate-limit: begin with low gains.
/**:
  ros__parameters:
    base_frame: base        # the frame_id of current_pose, and the controller's robot_base_link
    arm:
      flange_to_frame_m: 0.1034  # end_effector_link and the robot's end effector, here fr3_hand_tcp
    lab:
      topics:
        arm/pose: /franka_robot_state_broadcaster/current_pose
        arm/wrench: /franka_robot_state_broadcaster/external_wrench_in_base_frame
        arm/target_pose: /cartesian_motion_controller/target_frame
