"""Prints each line that applies ==, != or `in` to an extent or a shape, by mypy's types.

python tests/bare_comparisons.py akgfix
"""

import sys
from collections.abc import Iterator, Sequence

from mypy import build
from mypy.main import process_options
from mypy.nodes import ComparisonExpr
from mypy.server.subexpr import get_subexpressions

ALGEBRA = ("akgfix.ir.sizes", "akgfix.ir.index")  # they work on the formulas themselves


def bare_comparisons(paths: Sequence[str]) -> Iterator[str]:
    sources, options = process_options(list(paths))
    options.export_types = options.preserve_asts = True
    options.incremental = False
    result = build.build(sources, options)

    def holds_size(operand: object) -> bool:
        text = str(result.types.get(operand))
        is_mapping = text.removeprefix("builtins.").startswith(("dict[", "typing.Mapping["))
        return "akgfix.ir.sizes.Size" in text and not is_mapping

    for source in sources:
        if source.module not in ALGEBRA:
            lines = {
                node.line
                for node in get_subexpressions(result.files[source.module])
                if isinstance(node, ComparisonExpr)
                for operator, left, right in node.pairwise()
                if operator in ("==", "!=", "in", "not in")
                if holds_size(left) or holds_size(right)
            }
            yield from (f"{source.path}:{line}" for line in sorted(lines))


if __name__ == "__main__":
    for place in bare_comparisons(sys.argv[1:]):
        print(place)
