"""The browser arcade: classic Minesweeper, and a race against the solver."""
