"""The built-in patterns: catalogue.toml describes them, and patterns/ stores their cells."""

import difflib
import re
import reprlib
import tomllib
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib import resources

from gpulife.errors import PatternError
from gpulife.formats import parse_pattern
from gpulife.formats.apgcode import decode_apgcode, is_apgcode
from gpulife.library.claims import CLAIM_TYPES, Claim
from gpulife.pattern import Pattern

_MAX_QUERY_LENGTH = 100


@dataclass(frozen=True)
class CatalogueEntry:
    name: str
    title: str
    category: str
    summary: str
    claim: Claim
    discoverer: str | None = None
    """Includes the year, if known."""

    @property
    def description(self) -> str:
        return f"{self.summary} {self.claim}"

    @cached_property
    def pattern(self) -> Pattern:
        pattern = parse_pattern(_read_resource(f"patterns/{self.name}.rle"))
        return replace(pattern, author=self.discoverer, comments=(self.description,))


@cache
def load_catalogue() -> tuple[CatalogueEntry, ...]:
    """Return every built-in pattern, grouped by category."""
    entries = []
    for name, fields in tomllib.loads(_read_resource("catalogue.toml")).items():
        claim = CLAIM_TYPES[fields["category"]](**fields.pop("claim", {}))
        entries.append(CatalogueEntry(name, claim=claim, **fields))
    return tuple(entries)


def pattern_named(name: str) -> Pattern:
    """Return the built-in pattern whose name or title is `name`, ignoring case and punctuation.

    `name` may also be an apgcode, such as xq4_153.
    """
    if is_apgcode(str(name)):
        return decode_apgcode(str(name))
    entries = {
        _normalize_name(label): entry
        for entry in load_catalogue()
        for label in (entry.name, entry.title)
    }
    query = _normalize_name(str(name))[:_MAX_QUERY_LENGTH]
    if query in entries:
        return entries[query].pattern
    similar_keys = difflib.get_close_matches(query, entries, cutoff=0.7)
    similar_keys += [key for key in entries if len(query) > 2 and query in key]
    suggestions = list(dict.fromkeys(entries[key].name for key in similar_keys))[:3]
    hint = f"did you mean {' or '.join(suggestions)}? " if suggestions else ""
    raise PatternError(
        f"there is no built-in pattern named {reprlib.repr(name)}: "
        f"{hint}`gpulife patterns` lists them all"
    )


def _normalize_name(label: str) -> str:
    return re.sub(r"[\s_'’-]", "", label.casefold())


def _read_resource(path: str) -> str:
    return resources.files("gpulife.library").joinpath(path).read_text("utf-8")
