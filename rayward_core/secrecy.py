"""Keeping passwords out of files and messages."""

import re


def without_password(url: str) -> str:
    """By hand, since a password with an unescaped / or # would slip through a URL parser."""
    url = re.sub(r"(?<=[?&])password=[^&]*&?", "", url).rstrip("?&")
    scheme, separator, rest = url.partition("://") if "://" in url else ("", "", url)
    credentials, _, address = rest.rpartition("@")
    user, colon, _ = credentials.partition(":")
    return f"{scheme}{separator}{user + '@' if user and colon else ''}{address}"
