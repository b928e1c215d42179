"""How long, and with how much memory, the worst inputs are refused."""
