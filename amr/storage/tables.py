"""The CSV files that grow by a row every root step."""

import csv
import os
from collections.abc import Iterable, Sequence
from pathlib import Path


class Table:
    """Numbers are written so that they read back to the bit. The first column never falls."""

    def __init__(self, path: Path, columns: Sequence[str]) -> None:
        self.path, self.columns = path, list(columns)

    def start(self) -> None:
        with self.path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerow(self.columns)

    def rewind(self, last: float) -> None:
        """Drop the rows past `last` in the first column, and a row that was cut short.

        If the case now has other columns, the rows that stay are rewritten under them, with blanks in the new ones.
        """
        if not self.path.exists():
            self.start()
            return
        with self.path.open("r+b") as file:
            header = file.readline()
            end = len(header)
            for line in file:
                if not line.endswith(b"\n") or not leads_with_at_most(line, last):
                    break
                end += len(line)
            file.truncate(end)
        old = next(csv.reader([header.decode("utf-8", "replace")]), [])
        if old != self.columns:
            self.columns += [column for column in old if column not in self.columns]
        if old != self.columns:
            with self.path.open(encoding="utf-8", errors="replace", newline="") as file:
                rows = [[row.get(column, "") for column in self.columns] for row in csv.DictReader(file)]
            self.start()
            self.append(rows)

    def append(self, rows: Iterable[Sequence[float | str]]) -> None:
        with self.path.open("a", encoding="utf-8", newline="") as file:
            padded = ([*row, *[""] * (len(self.columns) - len(row))] for row in rows)
            file.write("".join(",".join(map(str, row)) + "\n" for row in padded))

    def sync(self) -> None:
        with self.path.open("a") as file:
            os.fsync(file.fileno())


def leads_with_at_most(line: bytes, limit: float) -> bool:
    try:
        return float(line.split(b",")[0]) <= limit
    except ValueError:
        return False
