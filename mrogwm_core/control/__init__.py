"""Goals, plans, limits and the 20 Hz follower."""
