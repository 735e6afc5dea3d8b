"""Time and peak memory of the commands on large 3D snapshots, with yt beside them.

    python benchmarks/inspect_large.py [BLOCKS ...]

A time is the median of three processes, and includes starting Python. Files go to TMPDIR, 164 kB a block,
and are deleted afterwards. They are read from the page cache, as they are straight after a run.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

BLOCK, ROOTS, RADIUS = 16, 4, 0.35
FIELDS = ("density", "velocity_x", "velocity_y", "velocity_z", "pressure")


def write(path: str, blocks: str) -> None:
    """A blast wave, with the blocks nearest its shock split until there are enough."""
    import numpy as np

    from amr.storage import Frame, Grid, Tree, write_frame

    grid = Grid((-0.5,) * 3, (0.5,) * 3, (ROOTS * BLOCK,) * 3, BLOCK, (True,) * 3)
    levels = [np.indices((ROOTS,) * 3).reshape(3, -1).T]
    while (splits := (int(blocks) - sum(map(len, levels))) // 8) > 0:
        size = 1 / (ROOTS << len(levels) - 1)
        distance = abs(np.linalg.norm((levels[-1] + 0.5) * size - 0.5, axis=1) - RADIUS)
        parents = levels[-1][np.argsort(distance)[: min(splits, (distance < 1.5 * size).sum())]]
        levels.append((2 * parents[:, None] + np.indices((2,) * 3).reshape(3, -1).T).reshape(-1, 3))
    tree, _ = Tree.sort(grid, np.repeat(range(len(levels)), list(map(len, levels))), np.concatenate(levels))

    values = np.empty((len(tree), BLOCK, BLOCK, BLOCK))
    for row, (lower, upper) in enumerate(zip(*tree.bounds(), strict=True)):
        x, y, z = np.linspace(lower, upper, 2 * BLOCK + 1)[1::2].T ** 2
        squared = (x + y[:, None] + z[:, None, None]) / RADIUS**2
        values[row] = np.where(squared < 1, 0.1 + 3.9 * squared**3, 1)
    case = 'name = "large"\n[equations]\nkind = "euler"\ngamma = 1.4\n'
    frame = Frame("snapshot", 0.1, 1, tree, dict.fromkeys(FIELDS, values), case)

    start, pause = time.perf_counter(), 0.0
    with ThreadPoolExecutor() as thread:
        writing = thread.submit(write_frame, path, frame)
        while not writing.done():
            before = time.perf_counter()
            time.sleep(0.001)
            pause = max(pause, time.perf_counter() - before)
        writing.result()
    seconds, size = time.perf_counter() - start, os.path.getsize(path)
    print(f"{size / 1e9:.2f} GB written in {seconds:.1f} s; the main thread waited {1e3 * pause:.0f} ms at most")


def sample(path: str) -> None:
    import numpy as np

    import amr

    amr.open(path).sample("density", np.random.default_rng(0).uniform(-0.5, 0.5, (1_000_000, 3)))


def yt_slice(path: str, picture: str) -> None:
    import yt

    yt.set_log_level("error")
    plot = yt.SlicePlot(yt.load(path), "z", ("flash", "density"), center=(0, 0, 0.1))
    plot.annotate_grids()
    plot.save(picture)


def measure(name: str, *arguments: object) -> None:
    seconds, memory = [], 0
    for _ in range(3):
        start = time.perf_counter()
        job = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(job.pid, 0)
        job.returncode = os.waitstatus_to_exitcode(status)
        if job.returncode:
            sys.exit(f"{name} failed")
        seconds.append(time.perf_counter() - start)
        memory = max(memory, 1024 * usage.ru_maxrss)
    print(f"{name:<28}{statistics.median(seconds):7.2f} s{memory / 1e6:7.0f} MB", flush=True)


def main(sizes: list[str]) -> None:
    measure("amr --help", "-m", "amr", "--help")
    for blocks in sizes:
        print(f"\n{blocks} blocks of {BLOCK}^3 cells, {len(FIELDS)} fields", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            path, picture = Path(folder, "large_hdf5_plt_cnt_0000.hdf"), Path(folder, "slice.png")
            subprocess.run([sys.executable, __file__, "write", path, blocks], check=True)
            measure("amr plot --slice z=0.1", "-m", "amr", "plot", path, "--slice", "z=0.1", "-o", picture)
            if find_spec("yt"):
                measure("the same slice in yt", __file__, "yt_slice", path, picture)
            measure("sample, a million points", __file__, "sample", path)
            measure("amr info", "-m", "amr", "info", path)
            measure("amr export --level 1", "-m", "amr", "export", path, "--level", 1, "-o", Path(folder, "a.npz"))
            measure("amr diff --field density", "-m", "amr", "diff", path, path, "--field", "density")


if __name__ == "__main__":
    job, *arguments = sys.argv[1:] or ["2000", "20000"]
    if job.isdigit():
        main([job, *arguments])
    else:
        {"write": write, "sample": sample, "yt_slice": yt_slice}[job](*arguments)
