"""What a command runs on: Ray, child servers, metrics ports and signals."""
