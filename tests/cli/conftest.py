import signal
import sys

import pytest

from amr.cli import main


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Run a command in this process and an empty folder, check its status, and return what it printed."""

    def call(status, *arguments):
        monkeypatch.setattr(sys, "argv", ["amr", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert ended.value.code == status, printed.err
        assert "Traceback" not in printed.err
        return printed

    monkeypatch.chdir(tmp_path)
    former = signal.getsignal(signal.SIGINT)
    yield call
    signal.signal(signal.SIGINT, former)
