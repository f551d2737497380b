"""A stream of numbers between white space, as UAI and WCSP files are. Host."""

import math
import re

import numpy as np

CHUNK = 2**20  # characters that are split at a time, so that the words never fill the memory
MAX_WHOLE = 10**15


class Tokens:
    """`values` has a float for each word, and NaN for one that is no number."""

    def __init__(self, text: str) -> None:
        self._text, self._cuts, self.position = text, [0], 0
        while self._cuts[-1] < len(text):
            space = re.compile(r"\s|\Z").search(text, self._cuts[-1] + CHUNK)
            self._cuts.append(space.end() if space else len(text))
        parts = [_numbers(self._split(chunk)) for chunk in range(len(self._cuts) - 1)]
        self._firsts = np.cumsum([0, *map(len, parts)])
        self.values = np.concatenate([np.empty(0), *parts])
        if not len(self.values):
            raise ValueError("it is empty")

    def _split(self, chunk: int) -> list[str]:
        return self._text[self._cuts[chunk] : self._cuts[chunk + 1]].split()

    def words(self, positions: np.ndarray) -> list[str]:
        """Returns the words at increasing positions."""
        found: list[str] = []
        chunks = self._firsts.searchsorted(positions, "right") - 1
        for chunk in np.unique(chunks):
            words = self._split(chunk)
            found += [words[at] for at in positions[chunks == chunk] - self._firsts[chunk]]
        return found

    def word(self, position: int) -> str:
        if position == 0:
            return self._text.split(None, 1)[0][:30]
        return self.words(np.array([position]))[0][:30]

    def take(self, count: int, what: str) -> np.ndarray:
        taken = self.values[self.position : self.position + count]
        if len(taken) < count:
            raise ValueError(f"it ends early, in {what}: found {len(taken)} of {count:,} values")
        self.position += count
        return taken

    def integers(
        self, count: int, what: str, least: int = 0, most: float = MAX_WHOLE
    ) -> np.ndarray:
        values = self.take(count, what)
        for at in np.flatnonzero(~is_whole(values, least, most))[:1]:
            raise self.not_whole(self.position - count + at, what, least, most)
        return values.astype(np.int64)

    def integer(self, what: str, least: int = 0, most: float = MAX_WHOLE) -> int:
        return int(self.integers(1, what, least, most)[0])

    def not_whole(self, at: int, what: str, least: int = 0, most: float = MAX_WHOLE) -> ValueError:
        span = f"from {least} to {most}" if most < MAX_WHOLE else f"of at least {least}"
        return ValueError(f"expected a whole number {span} for {what}; got {self.word(at)!r}")

    def finish(self, last: str) -> None:
        if self.position < len(self.values):
            raise ValueError(f"it goes on after {last}, with {self.word(self.position)!r}")


def is_whole(values: np.ndarray, least: float, most: float | np.ndarray) -> np.ndarray:
    return (values >= least) & (values <= most) & (values == np.floor(values))


def _numbers(words: list[str]) -> np.ndarray:
    numbers: list[float] = []
    rest = map(float, words)
    while len(numbers) < len(words):
        try:
            numbers.extend(rest)
        except ValueError:
            numbers.append(math.nan)
    return np.array(numbers)
