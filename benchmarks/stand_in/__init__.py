"""A lab in MuJoCo with real drivers' topics. Its arm and cameras import nothing of mrogwm."""
