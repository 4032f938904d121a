import gc
import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from akgfix.cli import GC_THRESHOLD
from akgfix.runtime.gpu import Gpu, find_gpu

INTERPRETERS = {"akg": "AKG", "mindspore": "MindSpore", "ascend": "MindSpore 2.7.2"}

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("AKGFIX_EXAMPLES", 24)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--refresh", action="store_true", help="rewrite the files in schedules/")


def pytest_collection_finish():
    # As the command line does. A child that is forked then copies fewer pages, too.
    gc.set_threshold(GC_THRESHOLD)
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    os.environ["AKGFIX_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def gpu_only_where_marked(request, monkeypatch):
    find_gpu.cache_clear()
    if not request.node.get_closest_marker("gpu"):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    elif not isinstance(find_gpu(), Gpu):
        pytest.skip(find_gpu())


def pytest_runtest_setup(item):
    if item.get_closest_marker("nvcc") and not shutil.which("nvcc"):
        pytest.skip("nvcc is not on the PATH")
    if item.get_closest_marker("cc") and not shutil.which(os.environ.get("CC", "cc").split()[0]):
        pytest.skip("there is no C compiler")
    for marker, what in INTERPRETERS.items():
        variable = f"AKGFIX_{marker.upper()}"
        if item.get_closest_marker(marker) and not os.environ.get(variable):
            pytest.skip(f"{variable} does not name an interpreter that has {what}")
    if item.get_closest_marker("corpus") and not os.environ.get("AKGFIX_CORPUS"):
        pytest.skip("AKGFIX_CORPUS does not name a folder of real kernels")


@pytest.fixture
def cache(tmp_path):
    """An empty one of MindSpore's."""
    (folder := tmp_path / "akg_kernel_meta").mkdir()
    return folder


@pytest.fixture
def corpus():
    return Path(os.environ["AKGFIX_CORPUS"])


@pytest.fixture
def fake_akg(tmp_path, monkeypatch):
    """An `akg` package whose compiler does what the kernel's name says."""
    package = tmp_path / "mindspore" / "_akg" / "akg"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text(
        "from unittest.mock import Mock\ntvm = Mock()\n"
        "global_configs = Mock(get_kernel_meta_path=lambda: 'kernel_meta')\n"
    )
    (package / "composite.py").write_text(
        "import os, time\ndef build(text, attrs):\n    print('noise')\n"
        "    if 'k_crash' in text: os.write(2, b'isl::error\\n  what():  no\\n'), os.abort()\n"
        "    if 'k_hang' in text: time.sleep(99)\n"
        "    raise RuntimeError('trace\\nCheck failed')\n"
    )
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nPYTHONPATH="{tmp_path}" exec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    return str(python)
