"""Recognises the placeholders that deployment tools fill in, and that were left in a file."""

import re

_TEMPLATE = re.compile(r"\{\{|\{%|\{#|<%|%\w{1,80}%")
_PLACEHOLDER = re.compile(
    r"""
      (?<!\w)\$[A-Za-z_]\w*       # $host, but not a nested Java class
    | \$[A-Z][A-Z0-9_]+\b         # node$ID
    | \$\([^)\n]{1,80}\)          # $(hostname)
    | `[^`\n]{1,80}`              # `hostname`
    | \#?\{[\w.-]{1,80}\}         # {host}, #{host}
    | %\{[^}\n]{1,80}\}           # %{::fqdn}
    | %\(\w{1,80}\)s              # %(host)s
    | (?<!\w)@[\w.-]{1,80}@       # @HOST@
    | __[A-Z][A-Z0-9_]{0,80}__    # __HOST__
    | \(\([\w.-]{1,80}\)\)        # ((host))
    | \bYOUR[_-][A-Z_-]{2,80}\b   # YOUR_HOSTNAME
    | <[\w. -]{2,80}>(?!.*</)     # <your-host>
    | \b(?:CHANGE|REPLACE)[_-]?ME\b
    """,
    re.VERBOSE,
)


def unfilled_cause(text: str) -> str | None:
    """What is wrong and how to put it right, if the text holds a placeholder."""
    text = text[:1000]  # names are shorter, and a line may be very long
    if _TEMPLATE.search(text):
        return "this is a template, not YAML; render it to fill its placeholders, and import the result"
    if "${" in text:
        return "give its value in a .properties file, as this placeholder is not filled"
    if found := _PLACEHOLDER.search(text):
        return f"the placeholder {found[0][:60]!r} is not filled; put its value in the file"
    return None
