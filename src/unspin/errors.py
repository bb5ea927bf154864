"""The one family of expected failures, which the command line shows without a traceback."""


class UnspinError(Exception):
    """A failure that the user can act on. The message names the cause."""

    def __init__(self, message: str, exit_code: int = 2) -> None:
        super().__init__(message)
        self.exit_code = exit_code
