"""Knowing that a server is away, so that its callers fail at once and with the cause."""
