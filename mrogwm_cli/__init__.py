"""The `mrogwm` command."""
