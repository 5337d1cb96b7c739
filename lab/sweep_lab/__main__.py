import sys

if not sys.flags.safe_path:
    del sys.path[0]  # the working folder, where a user's statistics.py would shadow Python's

from sweep_lab.cli.main import main

main()
