"""emocue serve"""

import os
from typing import TYPE_CHECKING, Annotated

from typer import Option

from emocue.cli import options
from emocue.cli.console import print_message, show_progress
from emocue.server.options import ServerOptions

if TYPE_CHECKING:
    from emocue.pipeline.model import Model


def serve(
    model: options.ModelName = None,
    port: Annotated[
        int, Option(metavar="N", min=0, max=65535, help="0 selects a free port.")
    ] = ServerOptions.port,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but a loopback address needs a token.")
    ] = ServerOptions.host,
    token: Annotated[
        str | None,
        Option(metavar="SECRET", envvar="EMOCUE_TOKEN", help="The token that clients must send."),
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Another host name of the server, such as a proxy's."),
    ] = None,
    allow_origin: Annotated[
        list[str] | None,
        Option(metavar="ORIGIN", help="A web app that may call it, as in http://localhost:3000."),
    ] = None,
    max_size: Annotated[
        int, Option(metavar="MB", min=1, help="The size limit of a request.")
    ] = ServerOptions.max_bytes // 10**6,
    queue: Annotated[
        int, Option(metavar="N", min=1, help="The most requests of each kind to hold at once.")
    ] = ServerOptions.queue_size,
    whisper: options.Whisper = None,
) -> None:
    """Serve an HTTP API, and a page for files and for typed or spoken conversations."""
    from emocue.server.process import run_server

    def load_model() -> Model:
        import emocue

        loaded_model = emocue.load(model)
        with show_progress() as progress:
            loaded_model.warm(progress)
        return loaded_model

    server_options = ServerOptions(
        host=host,
        port=port,
        token=token,
        allow_host=tuple(allow_host or ()),
        allow_origin=tuple(allow_origin or ()),
        max_bytes=max_size * 10**6,
        queue_size=queue,
        whisper=whisper,
    )
    run_server(load_model, server_options, print_message)
    # Its files are removed. A normal exit would wait for a Whisper batch, which can take minutes.
    os._exit(0)
