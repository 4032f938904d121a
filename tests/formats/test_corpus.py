"""Checks on real kernels: AKGFIX_CORPUS=FOLDER pytest -m corpus."""

import pytest

import akgfix

pytestmark = pytest.mark.corpus


def test_real_kernels_survive_the_writer(corpus):
    checked = 0
    for path in sorted(corpus.rglob("*.info")):
        kernel = akgfix.load(path)
        assert akgfix.loads(akgfix.dumps(kernel)) == kernel, path
        checked += 1
    assert checked
