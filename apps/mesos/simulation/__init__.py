"""Simulated agents for the demo. They answer over HTTP, so polls treat them like real ones."""
