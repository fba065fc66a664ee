"""What the pattern browser shows of a pattern. For a file, it takes bounded time and memory."""

import io
from dataclasses import dataclass
from pathlib import Path

from gpulife.errors import GpulifeError
from gpulife.formats.compression import DECOMPRESSORS
from gpulife.formats.seekable_input import SeekableInput
from gpulife.imaging.views import render_thumbnail
from gpulife.raster import ViewImage
from gpulife.rules import Rule, parse_rule
from gpulife.viewer.model.formatting import format_count
from gpulife.viewer.model.logged_warnings import collect_warnings
from gpulife.viewer.model.pattern_files import parse_cells

MAX_BYTES = 1 << 20
"""The limit on a file, on its decompressed data, and on the packed cells that its runs encode."""


@dataclass(frozen=True)
class PatternSummary:
    description: str = ""
    thumbnail: ViewImage | None = None
    comments: str = ""
    is_error: bool = False


_TOO_LARGE = PatternSummary("Too large for a thumbnail.")


def summarize_file(path: Path, thumbnail_size: int) -> PatternSummary:
    """Return the size and rule of the pattern in `path`, or the reason that it cannot be read."""
    try:
        data = _read_small_file(path)
        return _TOO_LARGE if data is None else _summarize_data(data, thumbnail_size)
    except OSError as error:
        return PatternSummary(f"cannot read the file: {error.strerror or error}", is_error=True)
    except GpulifeError as error:
        return PatternSummary(str(error), is_error=True)


def _read_small_file(path: Path) -> bytes | None:
    """Return the decompressed content, or None as soon as it exceeds `MAX_BYTES`."""
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    for magic, iter_blocks in DECOMPRESSORS.items():
        if data.startswith(magic) and len(data) <= MAX_BYTES:
            blocks, data = iter_blocks(io.BytesIO(data)), b""
            for block in blocks:
                if len(data := data + block) > MAX_BYTES:
                    break
    return data if len(data) <= MAX_BYTES else None


def _summarize_data(data: bytes, thumbnail_size: int) -> PatternSummary:
    with collect_warnings() as warnings:
        parsed = parse_cells(SeekableInput(io.BytesIO(data)))
    rule, surface = parse_rule(parsed.rulestring or str(Rule()))
    parsed = parsed.resolve_states(rule)
    parsed.check_states(rule)
    cells, (name, author, comments) = parsed.cells, parsed.metadata
    size = f"{format_count(cells.width)} × {format_count(cells.height)}"
    is_small = parsed.min_bytes <= MAX_BYTES
    return PatternSummary(
        f"{size} · {rule}{surface.suffix if surface else ''}",
        render_thumbnail(cells, thumbnail_size, rule.has_marks) if is_small else None,
        "\n".join([*warnings, *filter(None, (name, author)), *comments]).strip(),
    )
