"""Values of options that several commands take."""

import argparse
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

RESULTS, PICTURES = (".csv", ".json", ".npz"), (".png", ".svg", ".pdf")


def numbers(text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected numbers between commas; got {text!r}") from None


def names_or_positions(items: Sequence[str], names: Sequence[str]) -> list[str | int]:
    return [int(item) if item.isdecimal() and item not in names else item for item in items]


def words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",")]


def per_objective(text: str) -> float | list[float] | dict[str, float]:
    """Reads 0.5, or 1,0.5, or power=1,load=0.5."""
    if "=" not in text:
        values = numbers(text)
        return values[0] if len(values) == 1 else values
    pairs = [word.rpartition("=") for word in words(text)]
    named = {name.strip(): numbers(value)[0] for name, _, value in pairs}
    if len(set(map(str.casefold, named))) < len(pairs):
        raise argparse.ArgumentTypeError(f"{text!r} names an objective twice")
    return named


def declare_minimize(parser: argparse.ArgumentParser) -> None:
    text = "objectives in which less is better, by name or position from 0; may be repeated"
    parser.add_argument("--minimize", type=words, action="extend", metavar="NAMES", help=text)


def declare_progress(parser: argparse.ArgumentParser) -> None:
    text = "default: on long runs in a terminal"
    parser.add_argument("--progress", action=argparse.BooleanOptionalAction, help=text)


def declare_where(parser: argparse.ArgumentParser) -> None:
    text = "only weights such as 'safety >= 2 * cost'; may be repeated"
    parser.add_argument("--where", action="append", metavar="CONSTRAINT", help=text)


def count(text: str) -> int:
    if not float(text).is_integer():
        raise argparse.ArgumentTypeError(f"expected a whole number; got {text!r}")
    return int(float(text))


count.__name__ = "whole number"  # as argparse words its own errors


def one_of(known: Collection[str]) -> Callable[[str], list[str]]:
    """Returns a reader of names between commas."""

    def read(text: str) -> list[str]:
        names = words(text.lower())
        if unknown := [name for name in names if name not in known]:
            raise argparse.ArgumentTypeError(f"{unknown[0]!r} is none of {', '.join(known)}")
        return names

    return read


def declare_outputs(
    parser: argparse.ArgumentParser, what: str, suffixes: Collection[str] = RESULTS
) -> None:
    text = f"write {what}: {', '.join(suffixes)}; may be repeated"
    parser.add_argument(
        "-o", "--output", type=Path, action="append", default=[], metavar="FILE", help=text
    )
