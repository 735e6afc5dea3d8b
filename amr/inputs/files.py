"""Finding an input file, and getting at its bytes and its text."""

import codecs
import gzip
import hashlib
import io
import os
import re
import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from amr.support.limits import MAX_DATA_BYTES
from amr.support.spelling import nearest
from amr.support.text import decode

GZIP = b"\x1f\x8b"
CHUNK = 2**18  # bytes of text that are parsed at once
TYPOGRAPHY = {"\u2212": "-", "\u2013": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u200b": "", "\ufeff": ""}


def find_file(name: str, folders: Sequence[Path]) -> Path:
    """The absolute path of a regular file, named relative to the first of `folders` that has it."""
    for folder in folders:
        for spelling in (name, name.replace("\\", "/")):
            path = folder
            for part in Path(os.path.expanduser(spelling)).parts:
                path /= part if os.path.exists(path / part) else decomposed(path, part)
            if os.path.isfile(path):
                return path.parent.resolve() / path.name
    path = folders[0] / os.path.expanduser(name)
    if os.path.exists(path):
        raise ValueError(f"names {path}, which is not a regular file.")
    beside = os.listdir(path.parent) if os.path.isdir(path.parent) and os.access(path.parent, os.R_OK) else []
    match = nearest(path.name, beside[:1000], cutoff=0.75)
    advice = f"Did you mean {match}?" if match else "Paths are relative to the case file."
    raise ValueError(f"names {path}, which does not exist. {advice}")


def decomposed(folder: Path, name: str) -> str:
    """A name with its accents as macOS stores them, if the folder has it in that form."""
    other = unicodedata.normalize("NFD", name)
    return other if os.path.exists(folder / other) else name


def read_bytes(path: Path, limit: int) -> tuple[bytes, str]:
    """The content of a file and its SHA-256."""
    try:
        if path.stat().st_size > limit:
            raise ValueError(f"is larger than the limit of {limit >> 20} MiB.")
        data = path.read_bytes()
    except OSError as error:
        raise ValueError(f"cannot be read: {error.strerror}.") from None
    return data, hashlib.sha256(data).hexdigest()


def first_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(8)
    except OSError as error:
        raise ValueError(f"cannot be read: {error.strerror}.") from None


def unpack(data: bytes) -> bytes:
    """The content of a gzip file, whatever it is called. Any other is returned as it is."""
    if not data.startswith(GZIP):
        return data
    too_large = ValueError(f"is cut short, or unpacks to more than the limit of {MAX_DATA_BYTES >> 20} MiB.")
    if int.from_bytes(data[-4:], "little") > MAX_DATA_BYTES:  # the size that the file states, modulo 2^32
        raise too_large
    content = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            while piece := file.read(2**22):
                if content.tell() + len(piece) > MAX_DATA_BYTES:
                    raise too_large
                content.write(piece)
    except (OSError, EOFError, zlib.error):
        raise ValueError("is a gzip file that is damaged or cut short. Fetch it again.") from None
    return content.getvalue()


def plain_text(data: bytes) -> bytes:
    """Text as UTF-8, with lines that end in a newline alone and with plain spaces and minus signs."""
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if data.startswith(b"PK\x03\x04"):
        raise ValueError("is a zip archive or a workbook. Unpack it, or save the sheet as CSV.")
    if data.startswith((b"CDF", b"\x89HDF")) and b"\0" in data[:4096]:
        raise ValueError("is NetCDF or HDF5, and this key takes text.")
    if b"\0" in data[:4096] and not utf16:
        raise ValueError("is neither text, a GeoTIFF, NetCDF nor a NumPy array.")
    if not data.isascii():
        text = decode(data)
        for special, ordinary in TYPOGRAPHY.items():
            text = text.replace(special, ordinary)
        data = text.encode()
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data.removesuffix(b"\x1a")  # the end-of-file mark of DOS


def lines_of(text: bytes) -> Iterator[tuple[int, int, str]]:
    """Each line's number, offset and content, without reading ahead."""
    for number, line in enumerate(re.finditer(rb"[^\n]*\n|[^\n]+", text), start=1):
        yield number, line.start(), line[0][:CHUNK].decode(errors="replace").rstrip("\n")


def chunks_of(text: bytes, start: int, separator: bytes = rb"\n") -> Iterator[tuple[int, str]]:
    """Pieces of text from an offset on, each ending in a separator, and their offsets."""
    pattern = re.compile(separator)
    while start < len(text):
        found = pattern.search(text, start + CHUNK)
        end = found.end() if found else len(text)
        if end - start > 16 * CHUNK:
            raise ValueError(f"has a line of {end - start} bytes or so near line {line_at(text, start)}.")
        yield start, text[start:end].decode(errors="replace")
        start = end


def line_at(text: bytes, offset: int) -> int:
    return text.count(b"\n", 0, offset) + 1
