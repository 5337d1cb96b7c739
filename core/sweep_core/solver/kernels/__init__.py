"""The solver's hot loops, compiled by Numba.

They are plain loops over a few kinds of array on purpose: each slice assignment, sort or array
expression would add seconds to the compilation that every fresh install waits for.
"""
