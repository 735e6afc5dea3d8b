"""Where each kind of a block's values lies in the buffers."""

from dataclasses import dataclass, replace

from amr.gravity.settings import SUMS, moments_of
from amr.mesh.pool import Pool
from solvers.self_gravity import FIRST_PULL


@dataclass(frozen=True)
class Part:
    """In each of some buffers that follow one another, a block's values start at `first` + `pitch` * its berth."""

    buffer: str
    first: int
    pitch: int
    strides: tuple[int, int] = (0, 0)  # of a box along y and z
    length: int = 0  # if it has one, this is a run that is sent whole
    count: int = 1  # of buffers
    housed: bool = True  # or else it lies by slot


class Parts:
    def __init__(self, pool: Pool) -> None:
        self.pool, self.layout = pool, pool.layout
        self.cube = self.layout.block, self.layout.block**2

    def newest(self, level: int) -> int:
        return int(self.pool.tree["newest"]) >> level & 1

    def page(self, number: int) -> Part:
        pool, layout = self.pool, self.layout
        return Part("field_0", pool.scratch + number * layout.cells, pool.slot_size, self.cube, count=layout.stored)

    def state(self, level: int, old: bool = False) -> Part:
        return self.page(self.newest(level) ^ old)

    def potential(self, level: int, old: bool = False) -> Part:
        """With its rate."""
        return replace(self.state(level, old), buffer=f"field_{self.layout.fields}", count=FIRST_PULL)

    def registers(self) -> Part:
        return replace(self.page(3), strides=(self.layout.face_cells, self.layout.surface))

    def surplus(self) -> Part:
        page = self.page(3 + 2 * self.layout.diffuses)
        return replace(page, first=page.first + 2 * self.layout.surface, count=self.layout.fields)

    def by_cell(self, buffer: str) -> Part:
        return Part(buffer, 0, self.layout.cells, self.cube)

    def grid(self, buffer: str, depth: int) -> Part:
        """Of multigrid. The last has two iterates."""
        layout = self.layout
        cells = layout.cells >> layout.dimensions * depth
        first = (layout.cells - cells) * layout.family // (layout.family - 1)
        return Part(buffer, first, layout.pyramid, self.cube, max(cells, 2) * (depth > 0))

    def row(self, buffer: str, length: int, first: int = 0, pitch: int = 0) -> Part:
        return Part(buffer, first, pitch or length, length=length, housed=False)

    def troubled(self) -> Part:
        record = self.layout.block_record
        return self.row("blocks", 2, record.fields["troubled"][1] // 4, record.itemsize // 4)  # type: ignore[index]

    def sums(self) -> list[Part]:
        return [self.row("sums", self.layout.fields)]

    def integrals(self) -> list[Part]:
        return [self.row("integrals", self.layout.integrals)] * bool(self.layout.integrals)

    def books(self, *substeps: int) -> list[Part]:
        entries = self.pool.tree["entries"]
        return [self.row("books", entries, substep * entries, 2 * entries) for substep in substeps if entries]

    def bins(self, size: int) -> Part:
        """Of a root block, with so many cells along each side of one."""
        axes = self.layout.dimensions
        return self.row("bins", (self.layout.block // size) ** axes * moments_of(axes), 2 * SUMS)
