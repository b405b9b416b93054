<?xml version="1.0"?>
<package format="3">
  <name>mrogwm_msgs</name>
  <version>0.1.0</version>
  <description>The action by which mrogwm takes goals.</description>
  <maintainer email="mrogwm@example.org">The mrogwm contributors</maintainer>
  <license>MIT</license>

  <buildtool_depend>ament_cmake</buildtool_depend>
  <buildtool_depend>rosidl_default_generators</buildtool_depend>
  <depend>geometry_msgs</depend>
  <exec_depend>rosidl_default_runtime</exec_depend>
  <member_of_group>rosidl_interface_packages</member_of_group>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
