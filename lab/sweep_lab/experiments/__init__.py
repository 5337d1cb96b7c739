"""Experiments: a plan, its trials, and what their results say."""
