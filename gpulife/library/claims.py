"""The behaviour of a built-in pattern. `str` ends its description."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class StillLife:
    def __str__(self) -> str:
        return "Never changes."


@dataclass(frozen=True)
class Oscillator:
    period: int

    def __str__(self) -> str:
        return f"Period {self.period}."


@dataclass(frozen=True)
class Spaceship:
    period: int
    shift: Sequence[int]

    def __str__(self) -> str:
        return f"Moves at {format_velocity(self.shift, self.period)}, with period {self.period}."


@dataclass(frozen=True)
class Gun:
    period: int
    gliders: int

    def __str__(self) -> str:
        return f"Emits {_format_glider_count(self.gliders)} every {self.period} generations."


@dataclass(frozen=True)
class Puffer:
    """Grows without bound. On average, its front moves by `shift` every `generations`."""

    generations: int
    shift: Sequence[int]

    def __str__(self) -> str:
        return f"Advances at {format_velocity(self.shift, self.generations)}."


@dataclass(frozen=True)
class Breeder:
    """The population, sampled every `period` generations, has a constant second difference."""

    period: int

    def __str__(self) -> str:
        return "Its population grows quadratically."


@dataclass(frozen=True)
class Methuselah:
    """From generation `lifespan` on, there are only still lifes, blinkers and escaping ships."""

    lifespan: int
    population: int

    def __str__(self) -> str:
        if not self.population:
            return f"Vanishes at generation {self.lifespan:,}."
        return f"Stabilizes at generation {self.lifespan:,}, with {self.population:,} cells."


@dataclass(frozen=True)
class Eater:
    """A still life, and the library's glider with its top-left corner at `input_position`."""

    input_position: Sequence[int]

    def __str__(self) -> str:
        return "Consumes the included glider, and recovers."


@dataclass(frozen=True)
class Reflector:
    """A still life or oscillator, and the library's glider at `input_position`."""

    input_position: Sequence[int]
    output_shift: Sequence[int]
    repeat_time: int
    """The minimum generation count between two gliders."""
    period: int = 1

    def __str__(self) -> str:
        dx, dy = self.output_shift
        direction = ("south" if dy > 0 else "north") + ("east" if dx > 0 else "west")
        period = "Stable" if self.period == 1 else f"Period {self.period}"
        return (
            f"Turns the included glider from southeast to {direction}. "
            f"{period}, with repeat time {self.repeat_time}."
        )


@dataclass(frozen=True)
class Conduit:
    """A still life that converts the library's pattern `input_name` to a Herschel, and recovers."""

    input_name: str
    input_position: Sequence[int]
    delay: int
    output_position: Sequence[int]
    quarter_turns: int = 0
    is_flipped: bool = False
    """The output is the library's Herschel, rotated clockwise and then flipped vertically."""
    gliders: int = 0
    """The number that escape, excluding those of the output."""

    def __str__(self) -> str:
        gliders = f", and emits {_format_glider_count(self.gliders)}" if self.gliders else ""
        return f"Outputs a Herschel at generation {self.delay}{gliders}."


Claim = (
    StillLife
    | Oscillator
    | Spaceship
    | Gun
    | Eater
    | Reflector
    | Conduit
    | Puffer
    | Breeder
    | Methuselah
)

CLAIM_TYPES: dict[str, type[Claim]] = {
    "still life": StillLife,
    "oscillator": Oscillator,
    "spaceship": Spaceship,
    "gun": Gun,
    "eater": Eater,
    "reflector": Reflector,
    "conduit": Conduit,
    "puffer": Puffer,
    "breeder": Breeder,
    "methuselah": Methuselah,
}
"""By catalogue category."""


def _format_glider_count(count: int) -> str:
    return "a glider" if count == 1 else f"{count} gliders"


def format_velocity(shift: Sequence[int], generation_count: int) -> str:
    """Return the velocity in standard notation, where c is one cell per generation."""
    minor, major = sorted(map(abs, shift))
    if 0 < minor < major:
        return f"({major},{minor})c/{generation_count}"
    distance, time = Fraction(major, generation_count).as_integer_ratio()
    return f"{distance if distance > 1 else ''}c/{time} {'diagonally' if minor else 'orthogonally'}"
