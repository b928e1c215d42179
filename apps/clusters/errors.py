class Conflict(Exception):
    """A well-formed request that the cluster's mode or present state rules out."""
