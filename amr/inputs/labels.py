"""What is learnt of a file beside its numbers, for the warnings about a case."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Labels:
    axis_unit: str = ""  # of x and y, or of time, as the file spells it
    value_unit: str = ""
    downward: bool = False  # whether the values are called depths
    guessed: tuple[float, ...] = ()  # marks that were taken for no-data, though nothing declares them
    covered: str = ""  # the extent of the whole file, of which a window may have been read
    doubts: tuple[str, ...] = ()  # sentences that lack their subject, the file
