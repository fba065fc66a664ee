"""The universe that the window opens when no source is given. It has structure at every zoom."""

import math
from itertools import groupby

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from gpulife.engines.parallel import get_thread_count
from gpulife.engines.registry import list_detected_gpu_engines
from gpulife.library import load_catalogue, pattern_named
from gpulife.rules import Rule
from gpulife.system.memory import get_free_memory
from gpulife.universe import Universe

MAP_SIZE = 960, 600
"""Positions are in the pixels of a map of this size. Each is a square of cells."""
SMALL_SCALE, LARGE_SCALE = 16, 32
"""Cells per pixel. The larger is for a GPU, or for MANY_THREADS."""
MANY_THREADS = 8
SEED = 1

TITLE_PERCENT = 37
DISCS = (
    ((110, 490), 85, (37, 0, 12, 0, 55, 0, 25)),
    ((310, 510), 60, (6,)),
    ((480, 510), 70, (8, 14, 22, 37)),
    ((650, 510), 60, (72,)),
    ((850, 490), 85, (70, 64, 55, 37, 55, 64)),
)
"""Centre, radius, and the percent density of each ring from the outside."""
GROWING_PATTERNS = (
    ("spacefiller", 0, (110, 290)),
    ("spacefiller", 0, (850, 290)),
    ("breeder", 2, (400, 300)),
    ("breeder", 0, (560, 300)),
    *(("space-rake", 0, (x, 400)) for x in (220, 600)),
    *(("puffer-train", 0, (x, 390)) for x in (250, 270, 690, 710)),
    *(("pufferfish", 2, (x, 235)) for x in (230, 730)),
    *(("noahs-ark", turns, (x, 380)) for turns, x in ((0, 455), (1, 505))),
)
"""Name, quarter turns and position."""
GALLERY_SPACING, GUN_SPACING, GUN_COUNT = 48, 72, 6


def create_demo(
    engine: str = "auto", threads: int | None = None, memory_limit: int | None = None
) -> Universe:
    """Return a torus whose size suits this machine, with soups and growing patterns."""
    scale = _select_scale(engine, threads, memory_limit)
    width, height = (scale * side for side in MAP_SIZE)
    universe = Universe(width, height, engine=engine, threads=threads, memory_limit=memory_limit)
    universe.name = "Demo"
    universe.comments = ("Soups of many densities, spacefillers, breeders, puffers and guns.",)
    for y, row in enumerate(np.asarray(_draw_density_map()).tolist()):
        x = 0
        for percent, run in groupby(row):
            length = len(list(run))
            if percent:
                universe.fill((x * scale, y * scale, length * scale, scale), percent / 100, SEED)
            x += length
    for name, turns, (x, y) in GROWING_PATTERNS:
        _stamp_centred(universe, name, turns, x * scale, y * scale)
    _stamp_gallery(universe, width // 2, height // 2)
    return universe


def _select_scale(engine: str, threads: int | None, memory_limit: int | None = None) -> int:
    has_gpu = engine not in ("cpu", "hashlife", "reference") and list_detected_gpu_engines()
    is_fast = has_gpu or get_thread_count(threads) >= MANY_THREADS
    # A byte a cell leaves memory for the undo history, and for other programs.
    free_bytes = min(get_free_memory(), memory_limit or math.inf)
    fits_memory = LARGE_SCALE**2 * MAP_SIZE[0] * MAP_SIZE[1] < free_bytes
    return LARGE_SCALE if is_fast and fits_memory else SMALL_SCALE


def _draw_density_map() -> Image.Image:
    """Return the percent density of each pixel."""
    image = Image.new("L", MAP_SIZE)
    canvas = ImageDraw.Draw(image)
    canvas.fontmode = "1"
    font = ImageFont.load_default(190)
    canvas.text((MAP_SIZE[0] // 2, 105), "gpulife", TITLE_PERCENT, font, "mm", stroke_width=5)
    for centre, radius, percents in DISCS:
        for index, percent in enumerate(percents):
            canvas.circle(centre, radius * (1 - index / len(percents)), percent)
    return image


def _stamp_centred(universe: Universe, name: str, turns: int, x: int, y: int) -> None:
    pattern = pattern_named(name).rotated(turns)
    universe.stamp(pattern, x - pattern.width // 2, y - pattern.height // 2)


def _stamp_gallery(universe: Universe, x: int, y: int) -> None:
    """Stamp the library's oscillators around (x, y), and guns that fire away from them."""
    names = [
        entry.name
        for entry in load_catalogue()
        if entry.category == "oscillator" and entry.pattern.rule == Rule()
    ]
    side = int(len(names) ** 0.5)
    for index, name in enumerate(names[: side * side]):
        row, column = (GALLERY_SPACING * (2 * i + 1 - side) // 2 for i in divmod(index, side))
        _stamp_centred(universe, name, 0, x + column, y + row)
    for index in range(GUN_COUNT):
        dx, dy = (
            GALLERY_SPACING * side // 2 + GUN_SPACING * i // 2
            for i in (index, GUN_COUNT - 1 - index)
        )
        for turns in range(4):
            _stamp_centred(universe, "gosper-gun", turns, x + dx, y + dy)
            dx, dy = -dy, dx
