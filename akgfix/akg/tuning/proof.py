"""Ask the prover about a setting, without AKG."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from akgfix.akg.cuda.vectors import require_whole_vectors
from akgfix.akg.tuning.bands import TunableBand
from akgfix.akg.tuning.provable import under_any_tiling, under_setting
from akgfix.akg.tuning.settings import Setting
from akgfix.akg.tuning.tiles import applied, lanes_of
from akgfix.mapping.schedule import MappedSchedule
from akgfix.prove.prover import prove, prove_each
from akgfix.prove.verdict import Cause, Doubt, Proof, Subject, UnknownError, together, unknown
from akgfix.support.errors import brief

PICKS_TILES = "AKG picks the tiles when there is no dim, and they show only with --akg"


def prove_setting(bands: Sequence[TunableBand], setting: Setting) -> Proof:
    if setting.entries:
        return prove_dims([(bands, setting)])[0]
    try:
        _require_modelled(bands, setting)
    except UnknownError as error:
        return Proof(Subject.AKG_SETTING, doubts=(error.doubt,))
    return _without_dim(bands)


def prove_dims(settings: Sequence[tuple[Sequence[TunableBand], Setting]]) -> list[Proof]:
    """A proof for each of the settings, which all have a `dim`, on its bands."""
    about = Subject.AKG_SETTING
    asked = [list(_asked_for(bands, setting)) for bands, setting in settings]
    schedules = [part for parts in asked for part in parts if isinstance(part, MappedSchedule)]
    proofs = iter(prove_each([(one.program, one) for one in schedules], about))

    def proof_of(part: MappedSchedule | Doubt) -> Proof:
        return Proof(about, doubts=(part,)) if isinstance(part, Doubt) else next(proofs)

    return [together(about, map(proof_of, parts)) for parts in asked]


def _asked_for(bands: Sequence[TunableBand], setting: Setting) -> Iterator[MappedSchedule | Doubt]:
    """Each band's mapped schedule, or why that is not known."""
    lanes = lanes_of(bands, setting.vector_bits)
    for band, members in zip(bands, applied(bands, setting), strict=True):
        try:
            _require_modelled(bands, setting)
            yield under_setting(band, members, setting, lanes)
        except UnknownError as error:
            yield error.doubt


def _require_modelled(bands: Sequence[TunableBand], setting: Setting) -> None:
    if any(band.eligible for band in bands):
        require_whole_vectors(lanes_of(bands, setting.vector_bits))
    if setting.unmodelled:
        reason = f"what {brief(setting.unmodelled[0])} changes shows only with --akg"
        raise UnknownError(Cause.UNMODELLED, reason)
    if not setting.entries and bool(setting.grid) != bool(setting.block):
        reason = "AKG may abort on one of bind_block and bind_thread without the other"
        raise UnknownError(Cause.UNMODELLED, reason)


def _without_dim(bands: Sequence[TunableBand]) -> Proof:
    """A lone band with no conflict is right under any tiling. Of others, nothing can be said."""
    if len(bands) == 1 and all(bands[0].coincident):
        mapped = under_any_tiling(bands[0])
        proof = prove(mapped.program, mapped, Subject.AKG_BAND)
        if not proof.witnesses:
            return proof
    return unknown(Subject.AKG_SETTING, Cause.NO_SCHEDULE, PICKS_TILES)
