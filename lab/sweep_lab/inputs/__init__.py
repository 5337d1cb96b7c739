"""What users type: options, and targets for a score."""
