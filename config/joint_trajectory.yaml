# An FR3 under franka_ros2, with joint_trajectory_controller. Add a camera's lines to it.
# In that controller, set interpolate_from_desired_state (on Humble, open_loop_control). Otherwise
# each message restarts from the measured angles, and friction stalls the arm.
/**:
  ros__parameters:
    base_frame: fr3_link0
    arm:
      command: joint_trajectory
    lab:
      topics:
        # Not /joint_states, which goes on with fresh stamps after the driver has died.
        arm/joint_states: /franka/joint_states
        arm/wrench: /franka_robot_state_broadcaster/external_wrench_in_base_frame
        arm/joint_trajectory: /fr3_arm_controller/joint_trajectory
