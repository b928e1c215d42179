"""What a topology should ask for, given what it used. No database; docs/sizing.md has the rules."""
