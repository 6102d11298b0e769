"""The server's process: its socket, temporary directory, signals and logging."""

import errno
import logging
import os
import signal
import socket
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from emocue.core.errors import SettingsError, require_extra
from emocue.server.options import ServerOptions

if TYPE_CHECKING:
    from emocue.pipeline.model import Model

SHUTDOWN_TIMEOUT_SECONDS = 3
GIL_SWITCH_SECONDS = 0.001
"""A short request releases the GIL many times, and each time waits this long for a long job."""


def run_server(
    load_model: Callable[[], Model], options: ServerOptions, log: Callable[[str], None]
) -> None:
    """Serve until interrupted. This takes over the process's logging, warnings and signals.

    Args:
        load_model: Returns a warm model. It is called after the port is bound, so that a port in
            use is reported at once.
        options: The server's configuration.
        log: Receives the address and any traceback, and never user data.
    """
    require_extra("serve", "fastapi", "uvicorn", "websockets", "python_multipart")
    _install_signal_handlers()
    with (
        suppress(KeyboardInterrupt),
        _bind_socket(options) as listener,
        tempfile.TemporaryDirectory(prefix="emocue-", ignore_cleanup_errors=True) as directory,
    ):
        import uvicorn

        from emocue.server.app import create_app

        app = create_app(load_model(), options, Path(directory), log)
        # Log records and warnings may quote the input. Each job records its own warnings.
        logging.disable()
        warnings.simplefilter("ignore")
        sys.setswitchinterval(GIL_SWITCH_SECONDS)
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws_max_size=options.max_bytes,
            ws_per_message_deflate=False,
            ws_ping_timeout=None,  # A pong is queued behind the messages that precede it.
            timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
        )
        with _convert_socket_errors(options):
            listener.listen(config.backlog)
        log(f"Listening on {_describe_address(listener)}. Press Ctrl+C to stop.")
        uvicorn.Server(config).run([listener])


def _install_signal_handlers() -> None:
    """Make termination unwind the stack, as SIGINT does, so that temporary files are removed."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for name in ("SIGHUP", "SIGQUIT"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:  # nohup ignores SIGHUP.
            signal.signal(number, lambda *_: signal.raise_signal(signal.SIGTERM))


def _bind_socket(options: ServerOptions) -> socket.socket:
    """Return a socket that holds the port, and refuses connections until `listen` is called."""
    with _convert_socket_errors(options):
        addresses = socket.getaddrinfo(options.host, options.port, type=socket.SOCK_STREAM)
        family, kind, protocol, _, address = min(addresses)  # IPv4, if the name has both kinds
        # Unless the protocol is explicit, asyncio leaves Nagle's algorithm on.
        listener = socket.socket(family, kind, protocol)
        if os.name == "posix":  # On Windows this would allow two servers on one port.
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    return listener


@contextmanager
def _convert_socket_errors(options: ServerOptions) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise SettingsError(
                f"Port {options.port} on {options.host} is in use. Stop the program that has it, "
                "or choose another with `port` (0 selects a free one)."
            ) from error
        raise SettingsError(
            f"Cannot listen on port {options.port} of '{options.host}': "
            f"{getattr(error, 'strerror', error)}. Set `host` to an address of this machine, and "
            "`port` to a number from 1024."
        ) from error


def _describe_address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    local = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = f"http://[{local}]:{port}" if ":" in local else f"http://{local}:{port}"
    return url if local == host else f"{url} and on this machine's other addresses"
