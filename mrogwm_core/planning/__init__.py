"""Keypoint iCEM over the world model."""
