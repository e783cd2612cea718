"""Keeping passwords out of files and messages."""

import re


def without_password(url: str) -> str:
    """A URL parser would let a password with an unescaped / or # slip through, so this works by hand."""
    url = re.sub(r"(?<=[?&])password=[^&]*&?", "", url).rstrip("?&")
    scheme, separator, rest = url.partition("://") if "://" in url else ("", "", url)
    credentials, _, address = rest.rpartition("@")
    user = credentials.partition(":")[0]
    return f"{scheme}{separator}{user and user + '@'}{address}"


def without_credentials(url: str) -> str:
    """The user name goes too, since a refused one may be a password that lacks its colon."""
    return re.sub(r"(^|(?<=://))[^:]*@", "", without_password(url))
