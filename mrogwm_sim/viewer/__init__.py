"""What the robot thinks, in a browser."""
