"""Reads snapshots, Storm's own files and CSVs of guarantees, and turns them into changes."""
