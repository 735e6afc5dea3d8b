"""What checkpoints cost the loop, and the event times that show them running beside the solver.

python benchmarks/overlap.py [--device cuda] [--cells 256] [--every 2] [--seconds 8]
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import amr
from amr.runner import Run


def share_beside(event: dict[str, Any], launches: list[dict[str, Any]]) -> float:
    """The share of an event's time during which the solver kernel was running."""
    start, end = event["ts"], event["ts"] + event["dur"]
    overlaps = (min(end, launch["ts"] + launch["dur"]) - max(start, launch["ts"]) for launch in launches)
    return float(sum(max(0, overlap) for overlap in overlaps) / event["dur"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--cells", type=int, default=256, help="along each side of the cube")
    parser.add_argument("--every", type=float, default=2, help="seconds between checkpoints")
    parser.add_argument("--seconds", type=float, default=9, help="of each run")
    options = parser.parse_args()
    case = amr.load_case(
        "uniform3d", {"compute.device": options.device, "mesh.cells": [options.cells] * 3, "time.end": 99}
    )

    def run(folder: str, steps: int, changes: dict[str, Any], **how: bool) -> dict[str, Any]:
        """Resumes, so that the first snapshot is not being written meanwhile."""
        amr.run(case.with_overrides({"time.max_steps": 0}), folder, overwrite=True)
        return (
            Run(case.with_overrides({"time.max_steps": steps} | changes), folder, resume=True, **how).execute().summary
        )

    with tempfile.TemporaryDirectory() as folder:
        steps = int(options.seconds * 20 / run(folder, 20, {})["loop_seconds"])
        often = {"output.checkpoint_minutes": options.every / 60}
        plain = run(folder, steps, {})
        print(
            f"{plain['device_name']}: {steps} steps take {plain['loop_seconds_with_files']:.3f} s without checkpoints"
        )
        for name, overlap in (("overlapped", True), ("in line", False)):
            seconds = run(folder, steps, often, overlap=overlap)["loop_seconds_with_files"]
            print(f"{name}: {seconds:.3f} s, {seconds / plain['loop_seconds_with_files'] - 1:+.1%}")

        run(folder, steps // 2, often, trace=True)
        events = [
            event for event in json.loads(Path(folder, "trace.json").read_text())["traceEvents"] if event["ph"] == "X"
        ]
    launches = [event for event in events if event["cat"] == "solver"]
    for event in events:
        if event["cat"] != "solver":
            when = f"from {event['ts'] / 1e6:.3f} s for {event['dur'] / 1e3:.0f} ms"
            size = f"{event['args']['bytes'] / 1e6:.0f} MB"
            print(f"{event['cat']}, {size}: {when}, {share_beside(event, launches):.0%} of it beside the solver kernel")


if __name__ == "__main__":
    main()
