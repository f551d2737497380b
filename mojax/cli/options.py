"""Values of options that several commands take."""

import argparse
from collections.abc import Sequence


def numbers(text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected numbers between commas; got {text!r}") from None


def names_or_positions(items: Sequence[str], names: Sequence[str]) -> list[str | int]:
    return [int(item) if item.isdecimal() and item not in names else item for item in items]
