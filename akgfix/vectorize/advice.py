"""What would give a statement a vector axis."""

from __future__ import annotations

from akgfix.poly.program import Statement
from akgfix.vectorize.decision import Choice, Rejection


def remedy(statement: Statement, choice: Choice) -> str:
    if not choice.rejected:
        what = "a single element" if statement.box_size else "an empty tensor"
        return f"only a loop of 2 or more iterations can be vectorized; {what} needs none"
    return remedy_for(choice.rejected[-1])


def remedy_for(rejection: Rejection) -> str:
    tensor, axis = rejection.tensor, rejection.axis
    if rejection.cause == "dependence":
        return f"recompute {tensor} for its readers, or produce it in an earlier kernel"
    if rejection.cause == "recurrence":
        return f"{axis} must run in order; store an independent axis last in {tensor}"
    if rejection.cause == "conflict":
        return f"give {tensor} a last axis that the indices do not select, to scatter whole rows"
    if rejection.cause == "alignment":
        return f"make the row length and the start offset of {tensor} multiples of the lanes"
    if rejection.cause == "unknown":
        return f"simplify the reshapes around {tensor}, bind any symbols, or split the kernel there"
    return f"lay out {tensor} so that consecutive iterations of {axis} touch consecutive elements"
