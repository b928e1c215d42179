"""A real Storm on one machine. Run tests that use it with scripts/test-storm."""
