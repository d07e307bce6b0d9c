"""What can stop a measurement. The command line prints these as one line."""


class LoadError(Exception):
    """A problem that the user can act on: bad input, a missing program, a failing endpoint."""


class Unsupported(LoadError):
    """The endpoint cannot run this scenario. A comparison skips it and goes on."""


class ErrorReply(LoadError):
    """The endpoint answered a call with an error."""

    def __init__(self, operation: str, kind: str, message: str) -> None:
        super().__init__(f"{operation} was answered with {kind}: {message}".rstrip(": "))
        self.kind = kind
