"""The command line. Each module with a function of its own name is a command, and imports little until it runs."""

import os
import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module

from cyclopts import App, CycloptsError, Parameter

import veridic
from veridic.errors import InputError

BAD_INPUT, INTERRUPTED, BROKEN_PIPE = 2, 130, 141


def build() -> App:
    app = App(
        name="veridic",
        help=veridic.__doc__,
        help_format="plaintext",
        version=veridic.__version__,
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    for module in pkgutil.iter_modules(__path__):
        if command := getattr(import_module(f"{__name__}.{module.name}"), module.name, None):
            app.command(command)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    """A command returns its exit status, or None for 0."""
    try:
        status = build()(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except (InputError, CycloptsError) as error:
        print(f"veridic: {error}", file=sys.stderr)
        status = BAD_INPUT
    except KeyboardInterrupt:
        status = INTERRUPTED
    except BrokenPipeError:
        # Python flushes once more at exit, which would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = BROKEN_PIPE
    sys.exit(status or 0)
