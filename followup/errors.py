"""The one error that means "mend your input", as opposed to a bug."""


class FollowupError(ValueError):
    """Data or settings that cannot be analysed. The message names the cause and the cure."""


class NoStrainError(FollowupError):
    """A detector has no strain at the trigger time."""
