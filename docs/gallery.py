"""Run bundled cases and draw the pictures of gallery.md: python docs/gallery.py [NAME...] [--output DIR]"""

import argparse
import io
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import amr

WIDTH, TALLEST = 900, 900  # pixels
LARGEST_FILE = 150_000  # bytes


@dataclass(frozen=True)
class Picture:
    field: str
    options: dict[str, Any]  # of Snapshot.plot
    time: float | None = None  # by default the case's end


PICTURES = {
    "kelvin_helmholtz": Picture("density", {"mesh": False}),
    "rayleigh_taylor": Picture("density", {}),
    "double_mach": Picture("density", {}),
    "shock_bubble": Picture("schlieren", {"window": {"x": (0.6, 2)}, "mesh": False, "log": True, "limits": (1, 300)}),
    "quadrants": Picture("density", {}),
    "implosion": Picture("density", {"mesh": False, "cmap": "magma"}),
    "shu_osher": Picture("density", {}),
    "forward_step": Picture("density", {}),
    "bow_shock": Picture("density", {"log": True}),
    "jet": Picture("density", {"log": True, "mirror": True, "mesh": False, "cmap": "magma"}),
    "viscous_kh": Picture("dye", {"window": {"y": (0, 1)}, "mesh": False, "cmap": "RdBu_r"}),
    "detonation": Picture("schlieren", {"mesh": False, "log": True, "limits": (0.01, 30)}),
    "cooling_cloud": Picture("density", {"mesh": False, "log": True, "cmap": "magma"}),
    "brio_wu": Picture("density", {}),
    "orszag_tang": Picture("density", {"mesh": False, "cmap": "magma"}),
    "rotor": Picture("density", {"mesh": False, "log": True, "field_lines": True}),
    "field_loop": Picture("magnetic_pressure", {}),
    "low_beta_blast": Picture("magnetic_pressure", {"mesh": False, "field_lines": True}),
    "mhd_blast2d": Picture("density", {}),
    "mhd_blast3d": Picture("density", {"mesh": False, "field_lines": True}),
    "rotating_cloud": Picture(
        "density",
        {"slice": {"z": 0}, "window": dict.fromkeys("xy", (-4e15, 4e15)), "log": True, "cmap": "magma", "mesh": False},
    ),
    "dam_break": Picture("surface", {}),
    "river_flood": Picture("depth", {}),
    "island_tsunami": Picture("surface", {"limits": (-5, 5), "cmap": "RdBu_r"}, time=300),
    "town_flood": Picture("max_hazard", {}),
    "catchment": Picture("max_depth", {}),
    "ocean_tsunami": Picture("surface", {"limits": (-1, 1), "cmap": "RdBu_r"}),
    "storm_surge": Picture("max_surface", {}),
    "vortex": Picture("value", {}, time=4),
    "sod": Picture("density", {}),
    "sedov2d": Picture("density", {}),
    "blast2d": Picture("density", {}),
    "blast3d": Picture("density", {}),
}


def make(name: str, folder: Path, max_level: int | None) -> str:
    picture, path = PICTURES[name], folder / f"{name}.png"
    changes = {"time.end": picture.time, "mesh.max_level": max_level}
    case = amr.load_case(name, {key: value for key, value in changes.items() if value is not None})
    with tempfile.TemporaryDirectory() as run:
        summary = amr.run(case, output=run).summary
        save_small(draw(amr.open(run), picture), path)
    return f"{summary['loop_seconds']:.2f} s in the loop on {summary['device_name']}, {path.stat().st_size // 1000} kB"


def draw(snapshot: amr.Snapshot, picture: Picture) -> Image.Image:
    page = Figure((7.0, 4.4 if snapshot.tree.grid.dimensions == 1 else 7.0), layout="constrained")
    snapshot.plot(picture.field, page.add_subplot(), **picture.options)
    buffer = io.BytesIO()
    page.savefig(buffer, format="png", dpi=300, bbox_inches="tight")
    image = Image.open(buffer).convert("RGB")
    image.thumbnail((WIDTH, TALLEST), Image.Resampling.BOX)
    return image


def save_small(image: Image.Image, path: Path) -> None:
    """As a palette PNG, with as many colours as fit in the size allowed."""
    for count in (256, 192, 128, 96, 64, 48, 32):
        reduced = image.quantize(count, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE)
        colours = np.reshape(reduced.getpalette() or [], (-1, 3))
        colours[np.asarray(reduced)[0, 0]] = 255  # the page stays white
        reduced.putpalette(colours.ravel().tolist())
        reduced.save(path, optimize=True)
        if path.stat().st_size <= LARGEST_FILE:
            return


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {', '.join(PICTURES)}")
    parser.add_argument("--output", type=Path, default=Path(__file__).parent / "images", metavar="DIR")
    parser.add_argument("--max-level", type=int, help="a coarser mesh, for a quick look")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in PICTURES]:
        parser.error(f"no picture of {', '.join(unknown)}. Choose from {', '.join(PICTURES)}.")
    arguments.output.mkdir(parents=True, exist_ok=True)
    status = 0
    for name in arguments.names or PICTURES:
        try:
            print(f"{name}: {make(name, arguments.output, arguments.max_level)}", flush=True)
        except Exception as error:
            print(f"{name} failed: {type(error).__name__}: {error}", file=sys.stderr, flush=True)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
