import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("OMP_NUM_THREADS", "1")  # Tests run side by side.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["MSDETECT_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def shared():
    """The folder of real imagery beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the real imagery in ../shared")
    return folder


@pytest.fixture
def cli(tmp_path):
    """Run a command in its own process. Returns its JSON, or its message if `fails`."""

    def run(*arguments, cwd=tmp_path, fails=False):
        command = [sys.executable, "-m", "msdetect", *map(str, arguments), "--json"]
        done = subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8", check=False)
        assert done.returncode == (2 if fails else 0), done.stderr
        assert "Traceback" not in done.stderr
        return done.stderr if fails else json.loads(done.stdout)

    return run
