"""Hands an observed cluster's guarantees to a stock Nimbus, as the file that its config loader reads."""
