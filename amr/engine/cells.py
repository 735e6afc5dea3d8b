"""The host's access to the cells of the pool: setting them, and reading them out."""

import math
from collections import UserDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amr.device import Buffer, Mirror, Worker, Workspace
from amr.engine.engine import Engine
from amr.engine.exchange import ORDER, Exchange
from amr.engine.trial import blaming, check_inverses
from amr.mesh.pool import Integers
from solvers.mhd import DIVERGENCE
from solvers.sources import counter_name

CONVERTED_BLOCKS = 64


@dataclass(frozen=True)
class BadCell:
    level: int
    position: tuple[float, ...]
    values: dict[str, float]  # primitive


class Fetched(UserDict[str, Any]):
    """Buffers, each of which comes to the host when it is first asked for."""

    def __getitem__(self, name: str) -> NDArray[Any]:
        if isinstance(self.data[name], Buffer):
            self.data[name] = self.data[name].read()
        return self.data[name]


class CellAccess:
    def __init__(self, engine: Engine) -> None:
        self.engine, self.device, self.problem = engine, engine.device, engine.problem
        self.layout, self.monitor = engine.layout, engine.monitor
        self.order, self.slots = Mirror(self.device, ORDER), Buffer(self.device, "i4", 0)
        self.units = Buffer(self.device, "f8", 4 * max(self.layout.kept, self.layout.shown))

    def compile(self, checkpoints: np.dtype, snapshots: np.dtype) -> None:
        """Compile the kernels that pack cells for files of these precisions."""
        with self.device.timed(), blaming(self.problem.system.equations):
            nothing = np.empty(0, "i4")
            self.exchange("checkpoint", nothing, [Buffer(self.device, checkpoints, 0)] * self.layout.kept)
            self.exchange("snapshot", nothing, [Buffer(self.device, snapshots, 0)] * self.layout.shown)

    def exchange(
        self,
        action: str,
        slots: Integers,
        flat: Sequence[Buffer],
        samples: Sequence[int] = (1,),
        units: Sequence[tuple[float, float]] = (),
    ) -> None:
        """Start one of `Exchange`'s kernels on some blocks. `units` has a scale and an offset for each field."""
        model, dtype, fields = self.engine.config.model, flat[0].dtype, len(flat)

        def body(worker: Worker, arrays: Any) -> None:
            exchange = Exchange(model, dtype, fields, worker, arrays)
            exchange.each_cell(getattr(exchange, action))

        if self.slots.length < len(slots):
            self.slots = Buffer(self.device, "i4", self.engine.pool.slots)
        self.slots.write(slots)
        self.order.update(count=len(slots), samples=math.prod(samples), radial=samples[0])
        self.order.push()
        self.engine.pool.tree.push()
        self.units.write(np.transpose(units or [(1.0, 0.0)] * fields))
        buffers = {"order": self.order, "slots": self.slots, "units": self.units}
        buffers |= {f"flat_{n}": field for n, field in enumerate(flat)}
        # A kernel knows its buffers by their places, and a case's culverts add some that its model does not tell of.
        kernel = self.engine.kernel((action, dtype, *self.engine.buffers), body, Workspace(), model.fingerprint)
        kernel.launch(min(len(slots), kernel.workers), self.engine.buffers | self.engine.pool.buffers | buffers)

    def load(
        self, action: str, slots: Integers, flat: Sequence[Buffer], samples: Sequence[int] = (1,)
    ) -> BadCell | None:
        """Set blocks from initial data, or from a checkpoint's cells. Returns an inadmissible cell, if there is one."""
        self.monitor.update(fastest=0, broken=0)
        self.monitor.push()
        self.exchange(action, slots, flat, samples)
        self.monitor.pull()
        self.engine.clock.update(
            speed=max(self.engine.clock["speed"], float(np.int32(self.monitor["fastest"]).view("f4")))
        )
        return self.bad_cell()

    def names(self, kind: str) -> tuple[str, ...]:
        """Of the fields in a snapshot or a checkpoint."""
        system = self.problem.system
        names = tuple(system.shown_fields) if kind == "snapshot" else (*system.fields, *system.record_fields)
        names += (DIVERGENCE,) * (kind == "snapshot" and system.is_magnetic)
        return names + (counter_name(system),) * self.layout.stiff + ("solid",) * self.layout.domain.solid

    def read(self, slots: Integers, kind: str = "snapshot") -> Mapping[str, NDArray[Any]]:
        """The shown or the stored fields of some blocks, in no particular shape."""
        names = self.names(kind)
        flat = [Buffer(self.device, self.problem.real, len(slots) * self.layout.cells) for _ in names]
        self.exchange(kind, slots, flat)
        return Fetched(zip(names, flat, strict=True))

    def read_fluid(self, slots: Integers) -> Mapping[str, NDArray[Any]]:
        """The shown fields of those of their cells that hold any."""
        if not self.layout.copies:
            return self.read(slots)
        shares = Buffer(self.device, self.problem.real, len(slots) * self.layout.cells)
        self.exchange("fluid_share", slots, [shares])
        fluid = shares.read() > 0
        return {name: values[fluid] for name, values in self.read(slots).items()}

    def reversed_fields(self) -> NDArray[np.bool_]:
        """By a mirror across each axis, as (axis, field)."""
        flat = [Buffer(self.device, self.problem.real, self.layout.dimensions) for _ in range(self.layout.fields)]
        self.exchange("reversed_fields", np.zeros(1, "i4"), flat)
        return np.transpose([buffer.read() for buffer in flat]) > 0

    def check_conversions(self, slots: Integers) -> None:
        """Raise InputError if a user's `primitive` and `conserved` do not undo each other, in some of these blocks."""
        system, some = self.problem.system, slots[:: max(1, -(-len(slots) // CONVERTED_BLOCKS))]
        if len(some) and system.replaces("primitive", "conserved") and not self.layout.has_auxiliary:
            flat = [
                Buffer(self.device, self.problem.real, len(some) * self.layout.cells)
                for _ in 2 * system.conserved_fields
            ]
            self.exchange("convert", some, flat)
            check_inverses(system.equations, *np.reshape([np.fmax.reduce(buffer.read()) for buffer in flat], (2, -1)))

    def bad_cell(self) -> BadCell | None:
        if not self.monitor["broken"]:
            return None
        level, problem = self.monitor["level"], self.problem
        position = problem.lower + (self.monitor["cell"] + 0.5) * problem.spacing / 2**level
        values = self.monitor["values"].view("f4").tolist()
        return BadCell(level, tuple(position), dict(zip(problem.system.primitive_fields, values, strict=True)))
