"""The rulebook: geometry, layouts, and the classic and contest games."""
