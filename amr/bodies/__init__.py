"""Solid bodies as cut cells: the tables that the solver reads, built on the host from a shape."""

from amr.bodies.body import Body, cut_record, outline_record
from amr.bodies.build import build_body
from amr.bodies.lattice import Shape

__all__ = ["Body", "Shape", "build_body", "cut_record", "outline_record"]
