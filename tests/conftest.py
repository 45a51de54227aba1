import sys
from dataclasses import dataclass

import pytest
from hypothesis import settings

from firmline._cli.app import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def firmline(tmp_path, monkeypatch, capfd):
    """Runs a command in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONSAFEPATH", "")  # So that the command's own setting is undone.

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["firmline", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code, *capfd.readouterr())

    return run
