"""The errors that a user can cause. The command turns them into a message and exit status 2."""


class InputError(ValueError):
    """Data or a setting cannot be used. The message names the cause and the way out."""


class ModelFileError(InputError):
    """A stored file is damaged, is not ours, or was written by a newer release."""
