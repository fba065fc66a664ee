"""Golly's macrocell format (.mc): a quadtree in which identical nodes are stored once.

A line is a node. The root, of level k, has its top-left cell at (-2**(k-1), 1 - 2**(k-1)).
"""

import re
from collections.abc import Iterator

from gpulife.errors import SizeError
from gpulife.formats.macrocell_decoder import decode_nodes
from gpulife.formats.macrocell_encoder import encode_nodes
from gpulife.formats.macrocell_offset import pad_table, shift_down, shift_up
from gpulife.formats.metadata import (
    Metadata,
    extract_rule,
    find_comment_lines,
    format_tagged_comments,
    parse_metadata,
)
from gpulife.formats.parsed_pattern import ParsedPattern, parse_generation
from gpulife.formats.seekable_input import SeekableInput, find_first_tag_value
from gpulife.geometry import Box
from gpulife.quadtree.evaluation import TILE_LEVEL
from gpulife.quadtree.rasters import TreeRaster, build_tree
from gpulife.quadtree.store import NodeStore
from gpulife.quadtree.summaries import MAX_LEVEL
from gpulife.quadtree.tree import Quadtree, compute_level
from gpulife.raster import Raster
from gpulife.rules import BoundedTopology, Rule

_GENERATION_LINE = re.compile(r"(?mi)^[ \t]*#G[ \t]*([-+]?[0-9]\S*)[ \t]*$")


def parse_macrocell(source: SeekableInput) -> ParsedPattern:
    comment_lines = find_comment_lines(source.head)
    comments = "\n".join(comment_lines)
    has_frames = find_first_tag_value(comments, "#FRAMES") is not None
    table, level, max_state = decode_nodes(source.iter_chunks(), allows_other_roots=has_frames)
    store, corner = NodeStore(table.leaves.shape[1]), -(1 << level) // 2
    if level < TILE_LEVEL:
        tree = Quadtree.from_table(store, table, corner, corner + 1)
    else:
        table = shift_down(pad_table(table))
        tree = Quadtree.from_table(store, table, 2 * corner, 2 * corner).trim_square()
    if tree.level > MAX_LEVEL:
        raise SizeError(
            f"the pattern's root, of 2^{level} cells a side, has cells outside [-2**62, 2**62]"
        )
    box = tree.summarize().box
    x, y, width, height = box or Box(0, 0, 0, 0)
    rulestring = find_first_tag_value(comments, r"#R(?![a-z]{3})")
    if not rulestring:
        rulestring, comment_lines = extract_rule(comment_lines)
    generation = _GENERATION_LINE.search(comments)
    return ParsedPattern(
        TreeRaster(tree.translate(-x, -y), width, height),
        box and Box(0, 0, width, height),
        max_state,
        rulestring=rulestring,
        position=box and (x, y),
        generation=parse_generation(generation[1]) if generation else None,
        metadata=parse_metadata(comment_lines),
    )


def encode_macrocell(
    raster: Raster,
    rule: Rule,
    surface: BoundedTopology | None,
    position: tuple[int, int],
    generation: int,
    metadata: Metadata,
) -> Iterator[bytes]:
    """Yield `raster`, a bounding box whose top-left cell is at `position` in Golly."""
    generation_line = f"#G {generation}\n" if generation else ""
    yield f"[M2] (gpulife)\n#R {rule}{surface or ''}\n{generation_line}".encode()
    yield format_tagged_comments(metadata)
    if not raster.width:
        return
    store = raster.tree.store if isinstance(raster, TreeRaster) else NodeStore(raster.plane_count)
    x, y = position
    level = compute_level(2 * max(-x, 1 - y, x + raster.width, y + raster.height))
    corner = -1 << level - 1
    tree = build_tree(store, raster).translate(x, y).extract_square(corner, corner, level)
    yield from encode_nodes(shift_up(tree.to_table()), is_multistate=rule.state_count > 2)
