"""A program written against release 0.1.0, commit dead099. It uses every name in its `__all__`.

    python program.py FOLDER

It must keep working unchanged. In FOLDER it leaves what a user would store. The files beside this
one were left by that commit, and are never written again.
"""

import json
import sys
from pathlib import Path

import numpy as np

import akgfix

out, root = Path(sys.argv[1]), Path(__file__).parents[2]

b = akgfix.Builder("released", "cuda")
scale = b.op("Add", b.input("epsilon", [1]), 1e-5, name="scale")
spread = b.op("BroadcastTo", scale, shape=[12288], name="spread")
y = b.op("Mul", b.input("x", [2048, 512]), b.constant(0.5), name="y")
kernel = b.build(scale, spread, y)
assert isinstance(kernel, akgfix.Kernel) and kernel.outputs[2].shape == (2048, 512)
akgfix.save(kernel, out / "kernel.json")
assert akgfix.load(out / "kernel.json") == akgfix.loads(akgfix.dumps(kernel)) == kernel

analysis = akgfix.analyze(
    kernel, target="cuda", policy="per-filter", device=akgfix.Device(48, 253952, True)
)
assert isinstance(analysis, akgfix.Analysis) and analysis.root == "set"
assert [(part.outputs, part.lanes) for part in analysis.filters] == [
    (("scale", "spread"), 1),
    (("y",), 4),
]
assert all(isinstance(finding, akgfix.Finding) for finding in analysis.findings)
assert {(f.code, f.severity, f.filter) for f in analysis.findings} >= {
    ("vectors-lost", "warning", 1)
}
assert "4 x float32" in akgfix.to_text(analysis, verbose=True)
akgfix.save_plan(analysis, out / "plan.json")

verdict = akgfix.verify(kernel, plan=out / "plan.json", backend="c", seed=1, memory=8)
assert isinstance(verdict, akgfix.Verdict)
assert (verdict.proof.status, verdict.execution.status) == ("proved", "match")
refuted = akgfix.verify(kernel, policy="global", backend="none")
assert refuted.proof.status == "refuted" and refuted.proof.witnesses[0].tensor == "scale"

arrays = {"epsilon": np.ones(1, "float32"), "x": np.ones((2048, 512), "float32")}
assert akgfix.run(kernel, arrays, backend="c", target="avx2", tell=print)["y"].max() == 0.5
assert "void akgfix_kernel(void *const *buffers)" in akgfix.emit(kernel, "c", target="sse")
assert "LAUNCH(" in akgfix.emit(kernel, "cuda") and "domain" in akgfix.emit(kernel, "isl")

audit = akgfix.audit(root / "tests" / "dumps" / "pr778-2.9.0", timeout=60)
assert (audit.status, audit.launch.blocks, audit.vector_bytes) == ("ok", 1, 0)
assert audit.proof.status == "proved" and audit.findings

fixed = akgfix.fix(kernel, akg=None, timeout=60)
assert fixed.changed and fixed.changes and not fixed.findings
akgfix.save(fixed.kernel, out / "rewritten.json")

heavy = root / "fixtures" / "heavy_math.json"
tuning = akgfix.tune(heavy, output=out / "repository.json")
assert tuning.chosen and tuning.groups
checked = akgfix.tune(heavy, check=out / "repository.json")
assert checked.verdict == "ok"

reduced = akgfix.reduce(
    kernel, lambda k: any(op.name == "Mul" for op in k.ops), output=out / "small.json"
)
assert len(reduced.kernel.ops) == 1 and reduced.tests

assert len(akgfix.graph(analysis, out / "graph.svg", view="dependences")) == 3
assert "released" in akgfix.report(analysis, audit, output=out / "report.html")

results = (analysis, verdict, refuted, audit, fixed, tuning, checked, reduced)
(out / "results.jsonl").write_text("".join(json.dumps(akgfix.to_json(r)) + "\n" for r in results))

for text, kind in (
    ("{", akgfix.InvalidError),
    (akgfix.dumps(kernel).replace('"Mul"', '"CSRMV"'), akgfix.UnsupportedError),
):
    try:
        akgfix.loads(text)
    except akgfix.AkgfixError as error:
        assert isinstance(error, kind)
    else:
        raise AssertionError("a bad kernel was accepted")
print(akgfix.__version__)
