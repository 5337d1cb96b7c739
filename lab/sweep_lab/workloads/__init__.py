"""The things that Sweepfarm measures: contests, load tests and classic games."""
