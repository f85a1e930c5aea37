"""The error that a user can put right."""


class PicklineError(Exception):
    """A mistake in the user's input or set-up. The message gives the cause and the remedy."""
