"""The errors that a user can cause and mend."""


class PyrafaceError(ValueError):
    """A mistake in the user's input or set-up. The message names the cause and the remedy."""


class UnusableFaceError(PyrafaceError):
    """A picture holds no one face that can be enrolled."""
