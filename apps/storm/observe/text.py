def plain(text: str, limit: int) -> str:
    """Another program's words as one printable line, which fits a column on either database."""
    return "".join(filter(str.isprintable, " ".join(text[:limit].split())))
