class UpgradeError(Exception):
    """Why the command stops, in words for its user."""
