"""The families of random cases, and which command tests each."""

import pytest
from random_cases import Family

WATER = [Family("shallow_water", 1), Family("shallow_water", 2), Family("shallow_water", 2, "float32")]
WATER += [Family("Darcy", 2)]
DYED = [Family("euler", 1), Family("euler", 2), Family("euler", 3), Family("euler", 2, "float32")]
DYED += [Family("euler", 2, crowded=True)]
GAS = [*DYED, Family("euler", 2, plain=True), Family("euler", 3, plain=True)]
OTHERS = [Family("advection", 2), Family("Relaxing", 1), Family("Traffic", 2)]
ATMOSPHERES = [Family("euler", 1, terms=("rates", "diffusion", "equilibrium"))]
ATMOSPHERES += [Family("euler", 2, "float32", terms=("rates", "diffusion", "equilibrium", "isothermal"))]
UNEVEN = [*ATMOSPHERES, Family("euler", 2, terms=("rates", "diffusion", "weno"))]
UNEVEN += [Family("euler", 3, terms=("rates", "diffusion")), Family("shallow_water", 2, terms=("rates", "weno"))]
STEERED = [Family("euler", 2, terms=("steered",)), Family("shallow_water", 2, terms=("steered",))]
CUT = [Family("euler", 2, domain=("solid", "padded")), Family("shallow_water", 2, domain=("solid", "padded"))]
CUT += [Family("euler", 3, terms=("rates", "diffusion"), domain=("solid", "padded"))]
CURVED = [Family("euler", 1, terms=("rates", "diffusion", "equilibrium"), domain=("spherical", "padded"))]
CURVED += [Family("euler", 2, terms=("rates", "diffusion", "weno"), domain=("cylindrical", "solid", "padded"))]
CURVED += [Family("shallow_water", 1, domain=("cylindrical", "padded"))]
CURVED += [Family("advection", 2, domain=("cylindrical", "solid", "padded"))]
CURVED += [Family("shallow_water", 2, terms=("hydrology",), domain=("geographic", "solid", "padded"))]
SHAPED = CUT + CURVED
RIVERS = Family("shallow_water", 2, "float32", terms=("hydrology", "rivers"))
MAGNETIC = [
    Family("mhd", 1, terms=("rates", "diffusion", "equilibrium")),
    Family("mhd", 2, terms=("rates", "diffusion")),
]
MAGNETIC += [
    Family("mhd", 2, "float32", terms=("isothermal",), domain=("padded",)),
    Family("mhd", 3, domain=("padded",)),
]
HEAVY = [Family("euler", 2, terms=("gravitating",)), Family("mhd", 3, "float32", terms=("gravitating",))]
HEAVY += [Family("euler", 2, terms=("gravitating", "rates", "diffusion", "weno"), domain=("cylindrical",))]
EVERY = [*WATER, *GAS, *OTHERS, *UNEVEN, *STEERED, *SHAPED, RIVERS, *MAGNETIC, *HEAVY]
SLOWEST = [*MAGNETIC[:2], MAGNETIC[3], *HEAVY[1:]]
QUICK = [WATER[0], *DYED[:2]]


def families(chosen):
    """Each family has kernels of its own, so only a few are quick."""
    marks = dict.fromkeys(QUICK, ()) | dict.fromkeys(SLOWEST, pytest.mark.exhaustive)
    marked = [pytest.param(family, marks=marks.get(family, pytest.mark.long)) for family in chosen]
    return pytest.mark.parametrize("family", marked, ids=str)
