"""One mesh among several ranks.

Every rank has the whole tree, and runs the same schedule and the same sweeps of a regrid. A block's cells lie in a
*berth* on the rank that owns it. Other ranks that read it have a *ghost*: a berth into which those cells are copied.

| Module | Job |
|---|---|
| `forest` | The host's copy of the tree, with each block's owner and berth |
| `pool` | The buffers for those |
| `balance` | Dealing a level out along a curve |
| `relations` | Which cells of which blocks a rank's own must read |
| `routes` | The same as messages between pairs of ranks |
| `parts` | Where each kind of value lies in the buffers |
| `mover`, `post` | The kernels that pack and unpack, and the exchange |
| `terrain` | The pages of the terrain under a rank's own blocks |
| `alarms` | Making the records on which the schedule branches the same everywhere |
| `table` | What each phase needs of all that |
| `engine` | The loop over the phases |
"""
