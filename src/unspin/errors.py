"""The one family of expected failures, which the command line shows without a traceback, and the warning."""


class UnspinError(Exception):
    """A failure that the user can act on. The message names the cause."""

    def __init__(self, message: str, exit_code: int = 2) -> None:
        super().__init__(message)
        self.exit_code = exit_code


class UnspinWarning(RuntimeWarning):
    """A function did less than it was asked to. The message says what, and why."""
