"""Programs that run in a process of their own, on a release's code or on today's."""
