"""Records usage as steps with running totals, inside the transaction that changes it."""
