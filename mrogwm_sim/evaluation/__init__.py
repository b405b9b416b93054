"""Measurements on the benchmark."""
