"""Edits a cluster through the API while its processes are killed, and then checks what is left."""
