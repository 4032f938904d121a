"""Ask the prover about a setting, without AKG."""

from __future__ import annotations

import math
from collections.abc import Sequence

from akgfix.akg.cuda.vectors import require_whole_vectors
from akgfix.akg.tuning.bands import TunableBand
from akgfix.akg.tuning.mapped import under_any_tiling, under_setting
from akgfix.akg.tuning.settings import Setting
from akgfix.akg.tuning.tiles import lanes_of, tiled
from akgfix.prove.prover import prove
from akgfix.prove.verdict import Cause, Proof, Subject, UnknownError, together, unknown
from akgfix.support.errors import brief

PICKS_TILES = "AKG picks the tiles when there is no dim, and they show only with --akg"


def prove_setting(bands: Sequence[TunableBand], setting: Setting) -> Proof:
    about, lanes = Subject.AKG_SETTING, lanes_of(bands, setting.vector_bits)
    try:
        _require_modelled(setting, lanes if any(band.eligible for band in bands) else 1)
    except UnknownError as error:
        return Proof(about, doubts=(error.doubt,))
    if not setting.entries:
        return _without_dim(bands)
    restarts = any(
        band.eligible and math.prod(m.vector for m in tiled(band, setting, number, True)) != lanes
        for number, band in enumerate(bands)
    )

    def prove_band(number: int, band: TunableBand) -> Proof:
        members = tiled(band, setting, number, band.eligible and not restarts)
        try:
            return prove(under_setting(band, members, setting.grid, setting.block, lanes), about)
        except UnknownError as error:
            return Proof(about, doubts=(error.doubt,))

    return together(about, (prove_band(number, band) for number, band in enumerate(bands)))


def _require_modelled(setting: Setting, lanes: int) -> None:
    require_whole_vectors(lanes)
    if setting.unmodelled:
        reason = f"what {brief(setting.unmodelled[0])} changes shows only with --akg"
        raise UnknownError(Cause.UNMODELLED, reason)
    if not setting.entries and bool(setting.grid) != bool(setting.block):
        reason = "AKG may abort on one of bind_block and bind_thread without the other"
        raise UnknownError(Cause.UNMODELLED, reason)


def _without_dim(bands: Sequence[TunableBand]) -> Proof:
    """A lone band with no conflict is right under any tiling. Of others, nothing can be said."""
    if len(bands) == 1 and all(bands[0].coincident):
        proof = prove(under_any_tiling(bands[0]), Subject.AKG_BAND)
        if not proof.witnesses:
            return proof
    return unknown(Subject.AKG_SETTING, Cause.NO_SCHEDULE, PICKS_TILES)
