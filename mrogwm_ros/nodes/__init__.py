"""The nodes. Each is a shell round a class of the core or the simulator."""
