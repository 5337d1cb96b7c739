"""Rules, solver, settings and wire types: everything that needs no I/O."""
