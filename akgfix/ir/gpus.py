"""The GPUs that times are estimated for. The figures are from NVIDIA's data sheets."""

from dataclasses import dataclass

from akgfix.support.errors import InvalidError, brief


@dataclass(frozen=True, slots=True)
class Card:
    name: str
    multiprocessors: int
    hertz: float  # the boost clock
    bandwidth: float  # of its memory, in bytes a second
    cache: float  # bytes of L2

    @property
    def title(self) -> str:
        name = f"the {self.name.upper()}"
        return name if self == MEASURED else f"{name} (scaled from its data sheet)"


# The model is fitted to times on the H200. For the others it is only scaled.
CARDS = {
    card.name: card
    for card in (
        Card("h200", 132, 1.98e9, 4800e9, 50e6),
        Card("h100", 132, 1.98e9, 3350e9, 50e6),  # SXM
        Card("a100", 108, 1.41e9, 2039e9, 40e6),  # SXM, 80 GB
        Card("v100", 80, 1.53e9, 900e9, 6e6),  # SXM2
    )
}
MEASURED = CARDS["h200"]


def card_named(name: str) -> Card:
    if name.lower() not in CARDS:
        raise InvalidError(f"unknown GPU {brief(name)}; choose from {', '.join(CARDS)}")
    return CARDS[name.lower()]
