"""A run's snapshots as a GIF or an MP4, with one scale and one layout for all frames."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from amr.analysis import runs
from amr.analysis.files import saving
from amr.analysis.plots import figure
from amr.analysis.plots.plane import MapPlot
from amr.analysis.plots.plot import drawn, prepare
from amr.analysis.plots.view import View
from amr.support.optional import import_extra

FILM_FORMATS = (".gif", ".mp4")
_DPI = {".gif": 120, ".mp4": 160}
_BORDER = 12  # pixels

Track = Callable[[Sequence[Path], str], Iterable[Path]]  # wraps a loop in a progress bar


def save_film(paths: Sequence[Path], view: View, path: Path, rate: float, track: Track) -> None:
    """A frame per file, at `rate` frames a second."""
    kind = path.suffix.lower()
    if kind == ".mp4":
        import_extra("imageio_ffmpeg", "video", "MP4")
    with saving(path) as partial:
        view, widest = _survey(track(paths, "Finding the scale"), view)
        model, box = _render(widest, view, _DPI[kind])
        frames = (_render(file, view, _DPI[kind])[0].crop(box) for file in track(paths, "Drawing"))
        if kind == ".gif":
            _write_gif(frames, partial, rate, model)
        else:
            _write_mp4(frames, partial, rate)


def _survey(paths: Iterable[Path], view: View) -> tuple[View, Path]:
    """The view that holds all frames' values and levels, and the last of the files with the longest title."""
    extremes, finest, titles, top_speed, top_flux = [], 0, [], 0.0, 0.0
    contour_extremes: list[float] = []
    for path in paths:
        snapshot = runs.open(path)
        picture = prepare(snapshot, view)
        shown = view.showable(picture.values)
        extremes += [float(shown.min()), float(shown.max())] if shown.size else []
        if isinstance(picture, MapPlot):
            contour_extremes += picture.contours.extremes if picture.contours else ()
            top_speed = max(top_speed, picture.flow.top_speed if picture.flow else 0)
            top_flux = max(top_flux, picture.field_lines.flux if picture.field_lines else 0)
        finest, units = max(finest, snapshot.tree.finest), snapshot.unit_labels()
        # A resume may have added units, and the labels that hold them need room.
        labels = figure.amount(figure.time_label(snapshot.time), units.time) + str(units.length)
        titles.append((len(labels), snapshot.time, path))
    view = replace(view, extremes=tuple(extremes), finest=finest, top_flux=top_flux)
    return replace(view, contour_extremes=tuple(contour_extremes), top_speed=top_speed), max(titles)[-1]


def _render(path: Path, view: View, dpi: int) -> tuple[Image.Image, tuple[int, int, int, int]]:
    """The whole canvas, and the part of it that is drawn on, with the even sides that H.264 needs."""
    page = figure.figure_of(drawn(runs.open(path), view))
    page.set_dpi(dpi)
    canvas = FigureCanvasAgg(page)
    canvas.draw()
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    used = (page.get_tightbbox().extents * dpi + _BORDER * np.array([-1, -1, 1, 1])).clip(0, image.size * 2)
    left, bottom, right, top = (2 * int(edge / 2) for edge in used)
    return image, (left, image.height - top, right, image.height - bottom)


def _write_gif(frames: Iterator[Image.Image], path: Path, rate: float, model: Image.Image) -> None:
    """One palette serves all frames, so that the colours do not flicker."""
    palette = model.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1)
    colours = np.reshape(palette.getpalette() or [], (-1, 3))
    colours[colours.min(axis=1) > 245] = 255  # or the page turns grey
    palette.putpalette(colours.ravel().tolist())
    reduced = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    next(reduced).save(path, "GIF", save_all=True, append_images=reduced, duration=1000 / rate, loop=0)


def _write_mp4(frames: Iterator[Image.Image], path: Path, rate: float) -> None:
    first = next(frames)
    options = {"fps": rate, "quality": 7, "macro_block_size": 2, "output_params": ["-f", "mp4"]}
    ffmpeg = import_extra("imageio_ffmpeg", "video", "MP4")
    with closing(ffmpeg.write_frames(str(path.absolute()), first.size, **options)) as writer:
        writer.send(None)
        for frame in chain([first], frames):
            writer.send(frame.tobytes())
