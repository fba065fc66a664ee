"""The names of objects and patterns."""

from functools import cache

from gpulife.analysis.objects import ClusterClassifier, encode_images, list_cells
from gpulife.library import load_catalogue
from gpulife.pattern import Pattern
from gpulife.rules import Rule

_PERIODIC_CATEGORIES = ("still life", "oscillator", "spaceship")
_ASH_NAMES = {
    "xs6_25a4": "Barge",
    "xs6_39c": "Aircraft carrier",
    "xs6_bd": "Snake",
    "xs7_25ac": "Long boat",
    "xs8_178k8": "Tub with tail",
    "xs8_25ak8": "Long barge",
    "xs8_35ac": "Long ship",
    "xs8_3pm": "Shillelagh",
    "xs8_69ic": "Mango",
    "xs9_178ko": "Trans-boat with tail",
    "xs9_31ego": "Integral sign",
    "xs9_4aar": "Hat",
    "xs10_g8o652z01": "Boat-tie",
    "xs11_g8o652z11": "Boat tie ship",
    "xs12_g8o653z11": "Ship-tie",
    "xs14_69bqic": "Paperclip",
    "xs14_g88b96z123": "Big S",
    "xs14_g88m952z121": "Half-bakery",
    "xs16_g88m996z1221": "Bipond",
}
"""Common still lifes that are not in the library."""


@cache
def _load_object_names() -> dict[str, str]:
    classifier, names = ClusterClassifier(Rule()), dict(_ASH_NAMES)
    for entry in load_catalogue():
        if entry.category in _PERIODIC_CATEGORIES and entry.pattern.rule == Rule():
            names[classifier.classify_object(list_cells(entry.pattern))] = entry.title
    return names


def get_object_name(apgcode: str) -> str | None:
    """Return the name of the Life object with `apgcode`, if it has one."""
    return _load_object_names().get(apgcode)


def find_pattern_name(pattern: Pattern, rule: Rule) -> str | None:
    """Return the title of the built-in pattern that equals `pattern` in some orientation."""
    for entry in load_catalogue() if rule == Rule() else ():
        if (entry.pattern.rule, entry.pattern.population) == (rule, pattern.population):
            images = encode_images([list_cells(entry.pattern)], rule)
            box = pattern.bounding_box()
            is_small = box and max(box[2:]) <= max(entry.pattern.width, entry.pattern.height)
            if is_small and images == encode_images([list_cells(pattern)], rule):
                return entry.title
    return None
