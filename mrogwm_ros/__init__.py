"""ROS 2 nodes: thin shells round the classes of mrogwm_core."""
