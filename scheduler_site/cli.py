"""The `fairweather` command."""

import sys

from django.core.management import execute_from_command_line

from scheduler_site import __version__


def main() -> None:
    if sys.argv[1:] in (["--version"], ["version"]):  # Django would give its own
        print(__version__)
    else:
        execute_from_command_line(sys.argv)
