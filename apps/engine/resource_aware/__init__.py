"""The resource-aware scheduler. Every amount in this package is an integer, in thousandths."""
