"""Perception, prediction, planning and control, free of ROS and of any simulator."""
