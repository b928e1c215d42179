"""Runs the product as real processes on loopback, for benchmarks and system tests."""
