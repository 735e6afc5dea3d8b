"""The `amr` command. Commands import what they need when called, so that `amr --help` is quick."""

from amr.cli import clock  # noqa: F401

# isort: split
import atexit
import gc
import io
import sys
import warnings
from contextlib import nullcontext

import typer

from amr.cli import export, inspect, plot, run, study
from amr.errors import AmrError
from amr.ranks.launcher import speaks, told_of_misuse

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(run.run)
app.command()(run.cases)
app.command()(run.check)
app.command()(inspect.info)
app.command()(plot.plot)
app.command()(export.export)
app.command()(inspect.diff)
app.command()(study.study)
app.command()(study.bench)


@app.callback()
def describe() -> None:
    """Adaptive mesh refinement on the GPU. Add --debug to any command to see tracebacks."""


def main() -> None:
    atexit.register(gc.freeze)  # the system frees the modules' objects far sooner than Python's last collections do
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name with an accent, in a job with an ASCII locale
    arguments = [argument for argument in sys.argv[1:] if argument != "--debug"]
    if not speaks():
        warnings.simplefilter("ignore")
    try:
        with told_of_misuse() if arguments[:1] in (["run"], ["bench"]) else nullcontext():
            app(arguments, prog_name="amr")
    except Exception as error:
        if "--debug" in sys.argv:
            raise
        unforeseen = f"{type(error).__name__}: {error}\nAdd --debug to see where this happened."
        if not getattr(error, "is_echo", False):
            print(error if isinstance(error, AmrError) else unforeseen, file=sys.stderr)
        sys.exit(error.exit_status if isinstance(error, AmrError) else 1)
