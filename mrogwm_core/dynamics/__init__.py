"""The learned world model, its datasets and its training."""
