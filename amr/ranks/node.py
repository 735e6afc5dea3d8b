"""Handing an object to the other ranks of a node, with its large arrays in memory that all of them map."""

import mmap
import pickle
from collections.abc import Callable
from tempfile import NamedTemporaryFile
from typing import Any

from amr.errors import RunError
from amr.ranks.team import Item, Team

SHARED_MEMORY = "/dev/shm"
LARGE = 1 << 20  # bytes


def built_once(team: Team, build: Callable[[], Item]) -> Item:
    first, *others = team.node
    if team.rank != first:
        item = mapped(*team.swap({}, [first])[0])
        team.swap({first: None}, [])
        return item
    if not others:
        return build()
    arrays: list[pickle.PickleBuffer] = []

    def stays_in_pickle(array: pickle.PickleBuffer) -> bool:
        if array.raw().nbytes >= LARGE:
            arrays.append(array)
        return array.raw().nbytes < LARGE

    data = pickle.dumps(build(), 5, buffer_callback=stays_in_pickle)
    try:
        with NamedTemporaryFile(prefix="amr-", dir=SHARED_MEMORY) as file:
            spans = []
            while arrays:
                start = file.seek(-file.tell() % mmap.PAGESIZE, 1)
                spans.append(slice(start, start + file.write(arrays.pop(0).raw())))
            file.flush()
            team.swap(dict.fromkeys(others, (data, file.name, spans)), [])
            team.swap({}, others)
            return mapped(data, file.name, spans)
    except OSError as error:
        raise RunError(f"The ranks could not share their inputs in {SHARED_MEMORY}: {error.strerror}.") from error


def mapped(data: bytes, path: str, spans: list[slice]) -> Any:
    if not spans:
        return pickle.loads(data)
    with open(path, "rb") as file:
        memory = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    return pickle.loads(data, buffers=[memory[span] for span in spans])
