import io
from types import SimpleNamespace

import pandas as pd
import pytest

from skgmn.cli import main


@pytest.fixture
def skgmn(tmp_path, monkeypatch, capsys):
    """Run the command in an empty folder. It must end as expected, and a failure must be one line."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        found = main(line.split())
        out, said = capsys.readouterr()
        assert found == status, said
        assert not status or (out == "" and said.count("\n") == 1)
        return SimpleNamespace(said=said, table=pd.read_csv(io.StringIO(out)) if out else None)

    return run
