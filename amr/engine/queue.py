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
    def __init__(self, worker: Worker, arrays: Any, control: Record, alarms: Record) -> None:
        self.worker, self.control, self.alarms = worker, control, alarms
        counters = Record(arrays.queue, QUEUE)
        self.drawn, self.done, self.published = counters.drawn, counters.done, counters.published

    @ti.func
    def draw(self, last: Int) -> Int:
        """The ticket after `last`, once it may be served, or -1 when the launch is over. One lane calls this."""
        ticket = ti.select(last < 0, self.worker.number, last + self.worker.count)
        if self.control.fixed_shares == 0:
            if ti.static(self.worker.preemptible):
                # A worker that is descheduled with a ticket in hand holds up the rest, so it waits empty-handed.
                self.wait_for(self.worker.peek(self.drawn[0]))
            ticket = ti.atomic_add(self.drawn[0], 1)
        if not self.is_in_phase(last, ticket):
            ticket = ti.select(self.wait_for(ticket), ticket, -1)
        return ticket

    def is_in_phase(self, last: Int, ticket: Int) -> Bool:
        """Whether a ticket is of the phase whose records a GPU's worker has at hand, and so needs no wait."""
        return self.worker.parallel and (last >= 0) & (ticket < self.control.first_ticket + self.control.tasks)

    @ti.func
    def wait_for(self, ticket: Int) -> Bool:
        published, spins = self.worker.acquire(self.published[0]), ti.i64(0)
        while published <= ticket:
            latest = self.worker.acquire(self.published[0])
            spins = ti.select(latest == published, spins + 1, ti.i64(0))
            published = latest
            if spins > ti.i64(1) << ti.i64(self.control.patience):
                self.alarms.stuck = 1
                ti.atomic_max(self.published[0], CLOSED)
        return published != CLOSED

    @ti.func
    def finish(self) -> Bool:
        """Report a task done. True for the one worker that ends the phase, and must publish the next."""
        return self.worker.arrive(self.done[0]) + 1 == self.control.first_ticket + self.control.tasks

    @ti.func
    def publish(self) -> None:
        """Open the phase that the schedule has chosen, or end the launch."""
        control = self.control
        end = ti.select(control.status == Status.RUNNING, control.first_ticket + control.tasks, CLOSED)
        self.worker.fence()
        ti.atomic_max(self.published[0], end)
