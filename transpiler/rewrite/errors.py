"""Why a function has no rewritten form."""


class NoSource(Exception):
    """A function cannot be rewritten. The message gives the reason."""


class Unsuitable(NoSource):
    """The reason lies in the function's own code, so it holds in every process."""


class TooLong(Unsuitable):
    """The function is not rewritten, as that alone would take too long."""
