"""Hybrid scripts. The tests run their own sources in Python as the oracle; akgfix never does."""

import random

import numpy as np
import pytest
from hypothesis import given, settings

import akgfix
from akgfix import AkgfixError, Builder, InvalidError, UnsupportedError
from tests.graphs import seeds

HEAD = "def f(a, b):\n    out = output_tensor(a.shape, a.dtype)\n    n, m = a.shape\n"
SOURCES = {
    "elimination": """
    for i in range(n):
        for j in range(n):
            for k in vectorize(m):
                if j > i and not k <= i:
                    a[j, k] = a[j, k] - a[j, i] * a[i, k]
    return a""",
    "backward": """
    for k in range(m):
        for i in range(n - 1, -1, -1):
            out[i, k] = b[i, k] / a[i, i]
            for j in range(i):
                b[j, k] -= a[j, i] * out[i, k]
    return out""",
    "stencil": """
    for i in range(n):
        for j in range(m):
            if i == 0 or j == m - 1:
                out[i, j] = a[i, j]
            else:
                out[i, j] = out[i - 1, j + 1] + (b[i, j - 1] if j > 0 else 2.0)
    return out""",
    "blocks": """
    for i in range(n):
        for mod in range(m // 4):
            for k in range(4):
                t = a[i, mod * 4 + k] * (i % 3)
                out[i, mod * 4 + k] = t if t > b[i, k] else max(-t, 0.25)
    return out, b""",
    "integer literals": """
    for i in range(n):
        s = 0
        for j in range(m):
            s += a[i, j] * (j / 2)
        for j in range(m):
            out[i, j] = s * (1 / n)
    return out""",
    "sums": """
    for i in range(n):
        out[i, 0] = 0.0
        for k in range(m):
            out[i, 0] = out[i, 0] + a[i, k]
        for k in range(1, m):
            out[i, k] = out[i, k - 1] * b[i, k]
    return out""",
}


def custom(source, **attrs):
    b = Builder("k", "cpu")
    operands = b.input("a", [8, 12]), b.input("b", [8, 12])
    return b.build(*b.ops("Custom", *operands, func_source_str=source, name="y", **attrs))


@pytest.mark.parametrize("backend", ["numpy", pytest.param("c", marks=pytest.mark.cc)])
@pytest.mark.parametrize("name", SOURCES)
def test_it_computes_what_python_does(name, backend):
    source, rng = HEAD + SOURCES[name], np.random.default_rng(0)
    inputs = {key: rng.random((8, 12), np.float32) + 0.5 for key in "ab"}
    kernel, changed = custom(source), {key: array.copy() for key, array in inputs.items()}
    scope = {"output_tensor": np.zeros, "vectorize": range}
    exec(source, scope)
    returned = scope["f"](**changed)
    returned = returned if isinstance(returned, tuple) else (returned,)
    expected = dict(zip((t.name for t in kernel.outputs), returned, strict=True))
    expected |= {key: array for key, array in changed.items() if (array != inputs[key]).any()}
    results = akgfix.run(kernel, inputs, backend=backend)
    assert results.keys() == expected.keys()
    for key, array in expected.items():
        np.testing.assert_allclose(results[key], array, rtol=1e-6)
    assert akgfix.verify(kernel, backend="none").proof.status == "proved"


def test_carried_dependences_and_reductions_are_found():
    choices = akgfix.analyze(custom(HEAD + SOURCES["sums"])).choices
    assert (choices["S1"].decision.axis, choices["S1"].decision.reassociates) == (("k",), True)
    assert "k carries S2 -> S2 through y" in [r.reason for r in choices["S2"].rejected]


def test_an_output_in_an_operands_buffer():
    kernel = custom(HEAD + SOURCES["stencil"], inplace_assign_output="0 1")
    results = akgfix.run(kernel, {key: np.ones((8, 12), np.float32) for key in "ab"})
    np.testing.assert_array_equal(results["b"], results["y"])


@pytest.mark.parametrize(
    ("body", "kind", "message"),
    [
        ("import os", UnsupportedError, "line 4: the statement 'import os'"),
        ("a[0, 0] = open('x')", UnsupportedError, "the call"),
        ("while n: pass", UnsupportedError, "the statement 'while n:'"),
        ("for i in range(n): a[i * i, 0] = 1", UnsupportedError, "not affine"),
        ("if a[0, 0] > 0: a[0, 0] = 1", UnsupportedError, "not affine"),
        ("a[0, 0] = 9 ** 9 ** 9", UnsupportedError, "the operation"),
        ("a[0, 0] = " + "-" * 5000 + "1", UnsupportedError, "nested too deeply"),
        ("a[0] = 1", InvalidError, "one subscript for each"),
        ("a[0, 0] = c", InvalidError, "c is not defined"),
        ("a[0, 0] = out[0, 0]", InvalidError, "out is used, but never written"),
        ("a[0, 0] = (", InvalidError, "not valid Python"),
        ("for i in range(m): a[i, 0] = 1", InvalidError, r"a\[i, 0\] leaves a"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_refused(body, kind, message):
    with pytest.raises(kind, match=message):
        akgfix.analyze(custom(f"{HEAD}    {body}\n    return a"))


def test_other_types_are_opaque():
    with pytest.raises(UnsupportedError, match="'ir_builder' is opaque"):
        custom("", func_type="ir_builder")


@given(seeds)
@settings(max_examples=max(200, settings().max_examples))
def test_a_damaged_source_is_refused_or_proved(seed):
    rng = random.Random(seed)
    words = (HEAD + SOURCES[rng.choice(sorted(SOURCES))]).split(" ")
    place = rng.choice([n for n, word in enumerate(words) if word])
    words[place] = rng.choice(
        [word for word in words if word] + ["0", "1.5", "-", "a", "i", "(n,)"]
    )
    try:
        verdict = akgfix.verify(custom(" ".join(words)), backend="none")
    except AkgfixError as error:
        assert "\n" not in str(error)
    else:
        assert verdict.proof.status == "proved"
