"""Where code ran."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Place:
    """Where CUDA ran."""

    device: str | None = None  # the GPU's name; None if it was emulated
    why_emulated: str = ""
    seconds: float | None = None  # of one run on the GPU

    def __str__(self) -> str:
        if not self.device:
            return f"emulated on the host and not timed, because {self.why_emulated}"
        return f"on {self.device}" + (f", in {1e3 * self.seconds:.4g} ms" if self.seconds else "")
