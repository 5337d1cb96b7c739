"""Results: their types, their files, and the figures and thresholds that judge them."""
