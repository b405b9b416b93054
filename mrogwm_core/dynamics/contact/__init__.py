"""The default world model, which looks only at the Gaussians near a contact."""
