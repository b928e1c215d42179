"""Tests that programs written against a release keep working, and that what it stored opens whole."""
