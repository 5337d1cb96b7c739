"""Text for people: progress, tables and sentences."""
