"""The world model of the MRO-GWM paper: a transformer over moved copies of the scene."""
