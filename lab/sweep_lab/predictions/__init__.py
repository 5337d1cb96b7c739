"""Predicted scores, and the calibration of the simulator to this machine."""
