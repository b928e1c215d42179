"""Names in URLs: `<name:tenant>` matches any name, and `reverse` writes one that is read back the same."""

from django.urls.converters import PathConverter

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
