"""Names in URLs: `<name:tenant>` matches any name, and `reverse` writes one that is read back the same."""

from urllib.parse import quote

from django.urls.converters import PathConverter
from django.utils.http import RFC3986_SUBDELIMS

# WSGI decodes %2F, and browsers resolve "." and "..". No name holds these two, as names are printable.
SLASH = "\x1f"
DOTS = "\x1e"


class NameConverter(PathConverter):
    def to_python(self, value: str) -> str:
        name = value.removeprefix(DOTS).replace(SLASH, "/")
        if not name.isprintable():
            raise ValueError(name)
        return name

    def to_url(self, value: str) -> str:
        return DOTS + value if value in (".", "..") else str(value).replace("/", SLASH)


def in_url(name: object) -> str:
    """As `reverse` writes it, for lists too long to call that for each row."""
    return quote(NameConverter().to_url(str(name)), safe=RFC3986_SUBDELIMS + "~:@")
