"""Self-gravity: Poisson's equation on the levels that stand at one time, by multigrid.

The defect is that of the composite operator: each level's second differences, with a parent's mean beside a coarse leaf
and a parabola beside a fine one, which pass the same flux. A cycle restricts the defect to the coarsest of those
levels, and on within each of its blocks until that is one cell. It solves there, and smooths on its way back.

| Module | Job |
|---|---|
| `settings` | What the host tells the device |
| `potential` | A cell's potential, and what stands beyond a block's faces |
| `far_field` | The potential on an isolated domain's sides, or a periodic one's means |
| `grids` | Where a block's coarser grids lie, and their operator |
| `defect`, `bottom`, `correction` | The three parts of a cycle |
| `pull` | The acceleration that the update feels |
"""
