"""What every request and reply goes through."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BODY_BYTES = 4096
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    # The address holds the token.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def _refusal(headers: Headers) -> tuple[int, str] | None:
    origin = headers.get("origin")
    # Behind a proxy Host may be rewritten, but then a browser still vouches for its own requests.
    if origin and origin.partition("://")[2] != headers.get("host") and headers.get("sec-fetch-site") != "same-origin":
        return 403, "other sites can't use this page"
    if "transfer-encoding" in headers:
        return 411, "a request must state its length"
    if int(headers.get("content-length", 0)) > MOST_BODY_BYTES:
        return 413, f"a request may hold up to {MOST_BODY_BYTES} bytes"
    return None


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = _refusal(Headers(scope=scope)) if scope["type"] == "http" else None
        handler = JSONResponse({"detail": refusal[1]}, refusal[0]) if refusal else self._app
        await handler(scope, receive, send_with_headers)
