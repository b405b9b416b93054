"""Poses of objects, followed from RGB-D and masks against their own Gaussians."""
