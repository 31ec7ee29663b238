"""Settings shared by the tests and by the examples in the docs."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

_DATA = Path(os.environ["IDEALOBSERVER_DATA"]).resolve() if os.environ.get("IDEALOBSERVER_DATA") else None


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def data():
    """The folder of real data. Tests that need it are skipped without it."""
    if _DATA is None:
        pytest.skip("IDEALOBSERVER_DATA is not set")
    return _DATA
