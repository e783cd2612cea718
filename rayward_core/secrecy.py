"""Keeping passwords out of files and messages."""


def without_password(url: str) -> str:
    """By hand, since a password with an unescaped / or # would slip through a URL parser."""
    scheme, separator, rest = url.partition("://") if "://" in url else ("", "", url)
    credentials, _, address = rest.rpartition("@")
    user, colon, _ = credentials.partition(":")
    return f"{scheme}{separator}{user + '@' if user and colon else ''}{address.partition('?')[0]}"
