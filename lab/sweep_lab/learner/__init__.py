"""The learner in a terminal: a run of training, and its chart."""
