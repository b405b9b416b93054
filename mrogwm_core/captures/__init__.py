"""Recorded captures: the files of other tools, read as views."""
