"""Differentiable rendering of 2D Gaussians, on the CPU and on CUDA."""
