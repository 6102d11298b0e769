"""The `emocue` command. Each subcommand imports the library when it runs, to start quickly."""

import atexit
import gc
import os
import sys
import warnings
from typing import Annotated, cast

import typer
from typer.core import TyperGroup

from emocue.cli import console
from emocue.cli.check import check
from emocue.cli.compile import compile_directory
from emocue.cli.evaluate import evaluate
from emocue.cli.export import export
from emocue.cli.extract import extract
from emocue.cli.live import live
from emocue.cli.predict import predict
from emocue.cli.report import report
from emocue.cli.serve import serve
from emocue.cli.study import study
from emocue.cli.summarize import summarize
from emocue.cli.train import train
from emocue.core.errors import EmocueError

GC_THRESHOLD = 100_000
"""The net allocations between two runs of the cyclic garbage collector."""

app = typer.Typer(
    help="How each speaker feels at each turn of a conversation, from words, voice and face.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    predict,
    summarize,
    report,
    live,
    serve,
    train,
    evaluate,
    check,
    extract,
    study,
    export,
):
    app.command()(command)
app.command("compile")(compile_directory)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        typer.echo(f"emocue {version('emocue')}")
        raise typer.Exit


def _enable_logging(is_requested: bool) -> None:
    if is_requested:
        console.enable_logging()


@app.callback()
def _prepare_subcommand(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
    verbose: Annotated[
        bool,
        typer.Option(
            "--verbose",
            "-v",
            callback=_enable_logging,
            expose_value=False,
            help="Log each decision, such as the format, language and runtime.",
        ),
    ] = False,
) -> None:
    subcommands = cast("TyperGroup", context.command).commands
    for parameter in subcommands[str(context.invoked_subcommand)].params:
        if parameter.name and (flag := max(parameter.opts, key=len)).startswith("--"):
            console.flags["settings" if flag == "--set" else parameter.name] = flag


def build_command() -> TyperGroup:
    """Return the command, with --verbose accepted before and after the subcommand."""
    group = cast("TyperGroup", typer.main.get_command(app))
    verbose = next(parameter for parameter in group.params if parameter.name == "verbose")
    for subcommand in group.commands.values():
        subcommand.params.append(verbose)
    return group


def main() -> None:
    """Run the command. An error that the user can fix is one message and exit status 2."""
    # Imports and rows create many objects and few cycles. Collecting less saves 10% of start-up.
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")  # It logs each retry.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    warnings.showwarning = console.show_warning
    console.prepare_streams()
    try:
        try:
            build_command()()
        finally:
            sys.stdout.flush()
    except EmocueError as error:
        console.print_error(error)
        sys.exit(2)
    except BrokenPipeError:  # The reading process closed the pipe, as `head` does.
        console.discard_output()
        sys.exit(1)
    except OSError as error:  # Such as a full disk behind standard output.
        console.discard_output()
        location = error.filename or "The job could not be finished"
        console.print_error(f"{location}: {error.strerror or error}.")
        sys.exit(2)
