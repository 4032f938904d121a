import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("AKGFIX_EXAMPLES", 40)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--refresh", action="store_true", help="rewrite the files in schedules/")


def pytest_runtest_setup(item):
    if item.get_closest_marker("corpus") and not os.environ.get("AKGFIX_CORPUS"):
        pytest.skip("AKGFIX_CORPUS does not name a folder of real kernels")


@pytest.fixture
def corpus():
    return Path(os.environ["AKGFIX_CORPUS"])
