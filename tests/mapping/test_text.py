"""Each fixture's mapped schedules, as text. `pytest --refresh` rewrites the golden files."""

import pytest

import akgfix
from tests.support import FIXTURES, ROOT, fixture_path

KERNELS = [*map(fixture_path, FIXTURES), ROOT / "tests" / "kernels" / "dynamic_softmax.json"]


@pytest.mark.parametrize("target", ["avx2", "cuda"])
@pytest.mark.parametrize("path", KERNELS, ids=lambda path: path.stem)
def test_golden_mapped_schedule(path, target, request):
    text = akgfix.emit(path, "loops", target=target)
    golden = ROOT / "schedules" / target / f"{path.stem}.txt"
    if request.config.getoption("--refresh"):
        golden.write_text(text)
    assert text == golden.read_text()
