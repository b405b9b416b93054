"""The ManiSkill table, its objects and cameras, data collection and evaluation."""
