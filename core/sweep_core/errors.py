"""Failures that a user can act on. The command line prints each as one line."""

from enum import IntEnum


class ExitCode(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    UNREACHABLE = 3
    THRESHOLD_FAILED = 4
    INVALID_RUN = 5
    INTERRUPTED = 130


class SweepfarmError(Exception):
    exit_code = ExitCode.FAILED


class InputError(SweepfarmError, ValueError):
    """An option, variable or file is wrong; the message names which, and why."""

    exit_code = ExitCode.BAD_INPUT


class UnreachableError(SweepfarmError):
    """A server or cluster does not answer, or is not what it should be."""

    exit_code = ExitCode.UNREACHABLE
