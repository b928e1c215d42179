"""The multitenant scheduler, for which only slots count."""
