"""The players: strategies, Ray workers, the simulator and the learner."""
