"""Pushing as a waypoint problem for `mrogwm_core.diffusion`."""
