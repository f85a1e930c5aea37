"""The error that a user can put right."""


class LinkError(Exception):
    """The error of a link that cannot be opened. The message gives the cause and the remedy, and no secret."""
