"""ASGI middleware that admits only the user's own browser, and forbids its pages any request to another origin."""

import secrets
from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from eqgen.data.readers.grid import MAX_BYTES

LOOPBACK_ADDRESS = "127.0.0.1"
_MAX_BODY_BYTES = MAX_BYTES + 10_000  # The margin is for the multipart envelope.
_RESPONSE_HEADERS = {
    # Vue and NiceGUI compile templates and handlers in the page, which needs inline scripts and eval.
    "Content-Security-Policy": (
        "default-src 'self' data: blob:; script-src 'self' 'unsafe-inline' 'unsafe-eval'; "
        "style-src 'self' 'unsafe-inline'; frame-ancestors 'none'; form-action 'none'; base-uri 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class AccessGuard:
    """Requires a loopback Host, that same Origin if there is one, and `token` in the query or in a cookie."""

    app: ASGIApp
    port: int
    token: str

    @property
    def cookie_name(self) -> str:
        """Browsers share cookies between ports, so each server needs its own name."""
        return f"eqgen-{self.port}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        connection = HTTPConnection(scope)
        if refusal := self._find_refusal(connection):
            if scope["type"] == "websocket":
                return await send({"type": "websocket.close"})  # Before the handshake, this is an HTTP 403.
            return await refusal(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _RESPONSE_HEADERS.items():
                    headers.setdefault(name, value)
                if "token" in connection.query_params:
                    headers.append("Set-Cookie", f"{self.cookie_name}={self.token}; HttpOnly; Path=/; SameSite=Strict")
            await send(message)

        return await self.app(scope, receive, send_with_headers)

    def _find_refusal(self, connection: HTTPConnection) -> PlainTextResponse | None:
        headers, suffix = connection.headers, "" if self.port == 80 else f":{self.port}"
        if (host := headers.get("host")) not in (LOOPBACK_ADDRESS + suffix, f"localhost{suffix}"):
            return PlainTextResponse("The Host header is not this server's loopback address.", 403)
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("The Origin header is not this server's address.", 403)
        provided = connection.query_params.get("token", connection.cookies.get(self.cookie_name, ""))
        if not secrets.compare_digest(provided.encode(errors="replace"), self.token.encode()):
            return PlainTextResponse("The token is missing or has expired. Open the address that eqgen printed.", 403)
        if "transfer-encoding" in headers:
            return PlainTextResponse("A request body needs a Content-Length header.", 411)
        if int(headers.get("content-length", 0)) > _MAX_BODY_BYTES:
            return PlainTextResponse(f"The request body exceeds {MAX_BYTES:,} bytes.", 413)
        return None
