"""Small inputs after public bug reports, and after files that people have."""

from pathlib import Path

FAULTS = Path(__file__).parents[1] / "storm" / "faults"
