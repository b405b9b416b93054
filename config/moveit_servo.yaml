# An FR3 under franka_ros2, with MoveIt Servo of Jazzy or later. Add a camera's lines to it.
# First select poses:
#   ros2 service call /servo_node/switch_command_type moveit_msgs/srv/ServoCommandType '{command_type: 2}'
# Servo drops a target 0.1 s after its stamp, so run it on the controller's computer. It slows near
# whatever is in its planning scene, so keep the objects out of that.
/**:
  ros__parameters:
    base_frame: base        # the frame_id of current_pose
    arm:
      flange_to_frame_m: 0.1034  # the tip of Servo's group and the robot's end effector, here fr3_hand_tcp
    lab:
      topics:
        arm/pose: /franka_robot_state_broadcaster/current_pose
        arm/wrench: /franka_robot_state_broadcaster/external_wrench_in_base_frame
        arm/target_pose: /servo_node/pose_target_cmds
