import os
from pathlib import Path

import pytest

import amr
from amr.case import parse_case


def pytest_addoption(parser):
    parser.addoption("--device", choices=["cpu", "cuda"], default="cpu", help="where the solver's tests run")


@pytest.fixture(scope="session")
def device(request):
    return request.config.getoption("--device")


@pytest.fixture(scope="session")
def make_case(device):
    """A case from a bundled case's name or from TOML text, on the device under test. `a__b=1` sets the key a.b."""

    def make(source, **changes):
        overrides = {"compute.device": device} | {key.replace("__", "."): value for key, value in changes.items()}
        return parse_case(source, overrides=overrides) if "\n" in str(source) else amr.load_case(source, overrides)

    return make


@pytest.fixture(scope="session")
def solve(make_case):
    """The first and the last state of such a case."""

    def run(source, **changes):
        simulation = amr.Simulation(make_case(source, **changes))
        first = simulation.snapshot()
        simulation.advance()
        return first, simulation.snapshot()

    return run


@pytest.fixture(scope="session")
def reference_data():
    """Other people's exact solutions, measurements and terrain, which are not shipped."""
    if not os.environ.get("AMR_TEST_DATA"):
        pytest.skip("AMR_TEST_DATA does not name a folder of reference data")
    return Path(os.environ["AMR_TEST_DATA"]).resolve()
