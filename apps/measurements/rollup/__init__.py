"""Sums samples into days of five-minute steps. No Django and no I/O."""
