from pathlib import Path
from types import SimpleNamespace

import pytest
from inputs import load

from amr.runner.resume import check_changes


@pytest.fixture
def recorded():
    """Checks that a case reads back from its own text, and gives a function that resumes it as another case."""

    def record(case):
        text = case.to_toml(hashes=True)
        again = load(text, {})
        assert again == case and again.to_toml(hashes=True) == text
        frame = SimpleNamespace(case=text, time=0.5, tree=SimpleNamespace(finest=0))
        check_changes(frame, Path("chk"), again)
        return lambda other: check_changes(frame, Path("chk"), other)

    return record
