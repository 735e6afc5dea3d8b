"""The CSV files that grow by a row every root step."""

import csv
import io
import math
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from amr.storage.folder import RunFolder


class CsvTable:
    """Numbers are written so that they read back to the bit. The first column never falls."""

    def __init__(self, folder: RunFolder, name: str, columns: Sequence[str]) -> None:
        self.folder, self.path, self.columns = folder, folder.path / name, list(columns)

    def start(self) -> None:
        with self.folder.open(self.path.name) as file:
            file.truncate(0)
        self.append([])

    def rewind(self, last: float) -> float:
        """Drop the rows past `last` in the first column, and one that was cut short. Returns the last that is left.

        If the case now has other columns, the file gets both the old and the new ones.
        """
        reached = math.nan
        with io.BufferedRandom(self.folder.open(self.path.name)) as file:
            file.seek(0)
            header = file.readline()
            end = len(header) * header.endswith(b"\n")
            for line in file:
                leading = leading_number(line)
                if not line.endswith(b"\n") or leading is None or leading > last:
                    break
                end, reached = end + len(line), leading
            file.truncate(end)
        if end:
            old = next(csv.reader([header.decode("utf-8-sig", "replace")]))
            self.columns += [column for column in old if column not in self.columns]
            if old != self.columns:
                self.folder.replace(self.path.name, self.copy_under_columns)
        self.append([])
        return reached

    def copy_under_columns(self, target: Path) -> None:
        with (
            self.path.open(encoding="utf-8-sig", errors="replace", newline="") as old,
            target.open("w", encoding="utf-8", newline="") as new,
        ):
            lines = csv.writer(new, lineterminator="\n")
            lines.writerow(self.columns)
            lines.writerows([row.get(name, absent(name)) for name in self.columns] for row in csv.DictReader(old))

    def append(self, rows: Iterable[Sequence[float]]) -> None:
        """Add all of the rows or, if the disk is full, none."""
        with self.folder.open(self.path.name) as file:
            size, text = file.seek(0, os.SEEK_END), io.StringIO()
            lines = csv.writer(text, lineterminator="\n")
            if size == 0:
                lines.writerow(self.columns)
            lines.writerows([*row, *map(absent, self.columns[len(row) :])] for row in rows)
            data = text.getvalue().encode()
            try:
                while data:
                    data = data[file.write(data) :]
            except OSError:
                file.truncate(size)
                raise

    def sync(self) -> None:
        with self.folder.open(self.path.name) as file:
            os.fsync(file.fileno())


def absent(column: str) -> str:
    """The entry in rows from a part of the run that had no such level or gauge."""
    return "0" if column.removeprefix("blocks_").isdigit() else "nan"


def leading_number(line: bytes) -> float | None:
    try:
        return float(line.split(b",")[0])
    except ValueError:
        return None
