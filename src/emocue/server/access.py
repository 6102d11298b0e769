"""Access control: the Host header, the Origin header and the token."""

import re
import secrets
import socket

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from emocue.server.options import ANY_ORIGIN, ServerOptions, is_loopback

PUBLIC_PATHS = ("/", "/health", "/openapi.json")
"""The routes that need no token."""
_HOST = re.compile(r"(?:\[([\da-f:.]+)\]|([\w.-]+))(?::\d+)?")


def check_access(connection: HTTPConnection, options: ServerOptions) -> None:
    """Raise HTTPException 401 or 403 unless `options` allow `connection`."""
    _check_host(connection, options)
    _check_origin(connection, options)
    if options.token and connection.scope["path"] not in PUBLIC_PATHS:
        _check_token(connection, options.token)


def _check_host(connection: HTTPConnection, options: ServerOptions) -> None:
    """Prevent DNS rebinding. The port is not compared, since tunnels and containers change it."""
    match = _HOST.fullmatch(connection.headers.get("host", "").lower())
    name = match and (match[1] or match[2])
    allowed = {connection.scope["server"][0], *options.allow_host}
    if not is_loopback(options.host):
        allowed |= {options.host, socket.gethostname()}
    if not (name and (is_loopback(name) or name in map(str.lower, allowed))):
        raise HTTPException(
            403,
            "The Host header names another machine. Use the address that the server listens on, "
            "or add the name to the server's allowed hosts.",
        )


def _check_origin(connection: HTTPConnection, options: ServerOptions) -> None:
    """Only browsers send an Origin header."""
    origin, host = connection.headers.get("origin"), connection.headers["host"].lower()
    allowed = {f"http://{host}", f"https://{host}", *options.origins}
    if origin is not None and allowed.isdisjoint([origin.lower(), ANY_ORIGIN]):
        raise HTTPException(
            403, "The Origin header names another site. Add it to the server's allowed origins."
        )


def _check_token(connection: HTTPConnection, token: str) -> None:
    scheme, _, credentials = connection.headers.get("authorization", "").partition(" ")
    pairs = [(credentials.strip(), token)] if scheme.lower() == "bearer" else []
    # Subprotocols are the only header that a browser's WebSocket can set. They allow few symbols.
    token_protocol = f"token.{token.encode().hex()}"
    pairs += [(protocol, token_protocol) for protocol in connection.scope.get("subprotocols", ())]
    if not any(secrets.compare_digest(got.encode(), expected.encode()) for got, expected in pairs):
        raise HTTPException(
            401,
            "The token is missing or wrong. Send the header 'Authorization: Bearer TOKEN'.",
            {"WWW-Authenticate": "Bearer"},
        )
