"""DiffusionDriveV2 (Zou et al., arXiv 2512.07745) for any waypoint problem."""
