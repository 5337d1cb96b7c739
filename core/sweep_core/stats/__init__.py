"""Histograms, confidence intervals, and counters by request name."""
