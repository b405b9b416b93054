<?xml version="1.0"?>
<package format="3">
  <name>mrogwm_ros</name>
  <version>0.1.0</version>
  <description>Pushes unseen objects with a Franka arm, by planning in a learned Gaussian world model.</description>
  <maintainer email="mrogwm@example.org">The mrogwm contributors</maintainer>
  <license>MIT</license>

  <!-- PyTorch, ManiSkill and the other Python packages come from pip: see setup.py. -->
  <exec_depend>rclpy</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>trajectory_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>
  <exec_depend>vision_msgs</exec_depend>
  <exec_depend>tf2_ros_py</exec_depend>
  <exec_depend>mrogwm_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>rviz2</exec_depend>
  <test_depend>launch_pytest</test_depend>
  <test_depend>ros2topic</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
