"""The work queue: three counters.

A worker draws a ticket, waits until that ticket is published, and does its task. Tickets are published a phase at a
time, by whoever finishes the last task of the phase before. So a task waits only for lower tickets, which running
workers hold, and there is no deadlock however few workers are resident.
"""

from typing import Any

import taichi as ti

from amr.device import Record, Traced, Worker, record
from amr.engine.control import Status
from solvers.types import Bool, Int

QUEUE = record("i4", drawn=32, done=32, published=32)  # each counter has a cache line to itself
CLOSED = 2**31 - 1  # published in place of a phase, to end the launch


class Queue(Traced):
    def __init__(self, worker: Worker, arrays: Any, control: Record) -> None:
        self.worker, self.control = worker, control
        counters = Record(arrays.queue, QUEUE)
        self.drawn, self.done, self.published = counters.drawn[0], counters.done[0], counters.published[0]

    @ti.func
    def draw(self, last: Int) -> Int:
        """The ticket after `last`, once it may be served, or -1 when the launch is over. One lane calls this."""
        ticket = ti.select(last < 0, self.worker.number, last + self.worker.count)
        if self.control.fixed_shares == 0:
            if ti.static(self.worker.preemptible):
                # A worker that is descheduled with a ticket in hand holds up the rest, so it waits empty-handed.
                self.wait_for(self.worker.peek(self.drawn))
            ticket = ti.atomic_add(self.drawn, 1)
        return ti.select(self.wait_for(ticket), ticket, -1)

    @ti.func
    def wait_for(self, ticket: Int) -> Bool:
        published, spins = self.worker.peek(self.published), ti.i64(0)
        while published <= ticket:
            latest = self.worker.peek(self.published)
            spins = ti.select(latest == published, spins + 1, ti.i64(0))
            published = latest
            if spins > ti.i64(self.worker.patience):
                self.control.status = Status.STUCK
                self.close()
        self.worker.fence()
        return published != CLOSED

    @ti.func
    def finish(self) -> Bool:
        """Report a task done. True for the one worker that ends the phase, and must publish the next."""
        end = self.control.first_ticket + self.control.tasks
        self.worker.fence()
        last = ti.atomic_add(self.done, 1) + 1 == end
        if last:
            self.worker.fence()
        return last

    @ti.func
    def publish(self, tasks: Int) -> None:
        first = self.control.first_ticket + self.control.tasks
        self.control.first_ticket, self.control.tasks = first, tasks
        self.worker.fence()
        ti.atomic_max(self.published, first + tasks)

    @ti.func
    def close(self) -> None:
        ti.atomic_max(self.published, CLOSED)
