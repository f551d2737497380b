"""The `mojax` command. It lies outside the library, so that help and slips need not import JAX."""

import argparse
import contextlib
import importlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from mojax_command.bandits import bandit
from mojax_command.graphs import choose, describe, front, plot, solve


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"mojax: {message}. See `{self.prog} --help`.\n")


def _keep_compiled_programs() -> None:
    """Has JAX keep them between runs, unless the user's own settings say otherwise."""
    import platformdirs

    folder = platformdirs.user_cache_path("mojax")
    with contextlib.suppress(OSError):  # without a cache, a run is only slower
        if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
            os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


def main(argv: Sequence[str] | None = None) -> int:
    parser = _Parser(prog="mojax", description="Decisions with several objectives.")
    commands = parser.add_subparsers(dest="command", required=True)
    for declare in describe, solve, front, choose, plot, bandit:
        summary = declare.__doc__
        declare(commands.add_parser(declare.__name__, help=summary, description=summary))
    arguments, rest = parser.parse_known_args(argv)
    # argparse leaves over the files that come after an option.
    if unknown := [word for word in rest if word.startswith("-") or "files" not in arguments]:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    if rest:
        arguments.files += map(Path, rest)
    if argv is None:  # a process of its own
        _keep_compiled_programs()
    try:
        return importlib.import_module(f"mojax.cli.{arguments.command}").run(arguments)
    except KeyboardInterrupt:
        print("mojax: Interrupted before there was any result.", file=sys.stderr)
        return 130
    except (ValueError, OSError, ImportError) as error:
        is_file = isinstance(error, OSError) and error.filename is not None
        text = f"{error.filename}: {error.strerror}." if is_file else str(error)  # type: ignore[union-attr]
        print("mojax:", " ".join(text.split()), file=sys.stderr)
        return 1
