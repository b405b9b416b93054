"""From RGB-D views to anchors and 2D Gaussians, one set per object."""
