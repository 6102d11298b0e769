"""The configuration of a server."""

import ipaddress
import re
from dataclasses import dataclass, field

from emocue.core.errors import SettingsError

ANY_ORIGIN = "*"
_ORIGIN = re.compile(r"[a-z][a-z\d+.-]*://(?:\[[\da-f:.]+\]|[\w.-]+)(?::\d+)?", re.ASCII)
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


@dataclass(frozen=True, kw_only=True)
class ServerOptions:
    """Where a server listens and what it accepts. Invalid values raise SettingsError.

    Attributes:
        host: The address to listen on. Any but a loopback address requires `token`.
        port: The port; 0 selects a free one.
        token: The bearer token that clients must send.
        allow_host: Further host names by which clients reach the server, such as a proxy's.
        allow_origin: The origins of the web apps that may call the server from a browser.
        max_bytes: The size limit of a request body or a WebSocket message.
        queue_size: The number of requests of each kind that may be waiting or running.
        whisper: The Whisper model that transcribes recordings and live audio.
    """

    host: str = "127.0.0.1"
    port: int = 8000
    token: str | None = field(default=None, repr=False)
    allow_host: tuple[str, ...] = ()
    allow_origin: tuple[str, ...] = ()
    max_bytes: int = 200 * 10**6
    queue_size: int = 64
    whisper: str | None = None

    def __post_init__(self) -> None:
        self._check_token()
        for name in self.allow_host:
            if not (re.fullmatch(r"[\w.-]+", name) or _parse_address(name)):
                raise SettingsError(
                    f"`allow_host` is '{name}'. Give one host name without a scheme or a port, as "
                    "in emotions.example.com."
                )
        for origin in self.origins:
            if origin != ANY_ORIGIN and not _ORIGIN.fullmatch(origin):
                raise SettingsError(
                    f"`allow_origin` is '{origin}'. Give a scheme, a host and any port, without a "
                    "path, as in http://localhost:3000."
                )

    @property
    def origins(self) -> list[str]:
        """`allow_origin` in the form of a browser's Origin header."""
        origins = (origin.lower().removesuffix("/") for origin in self.allow_origin)
        return [o.removesuffix(_DEFAULT_PORTS.get(o.partition(":")[0], "")) for o in origins]

    def _check_token(self) -> None:
        if self.token:
            if not re.fullmatch(r"[!-~]+", self.token):
                raise SettingsError(
                    "`token` must be valid in an HTTP header: use ASCII letters, digits and "
                    "punctuation, without spaces."
                )
            return
        remedy = "so it needs a token. Set EMOCUE_TOKEN (or `token`) to a long random string."
        if public := [name for name in (self.host, *self.allow_host) if not is_loopback(name)]:
            raise SettingsError(f"Other machines could reach the server as '{public[0]}', {remedy}")
        if ANY_ORIGIN in self.origins:
            raise SettingsError(f"With `allow_origin` *, any site could call the server, {remedy}")


def is_loopback(host: str) -> bool:
    """Return whether `host` is literally a loopback name. DNS is not trusted to decide this."""
    address = _parse_address(host)
    return address.is_loopback if address else host.lower() == "localhost"


def _parse_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
