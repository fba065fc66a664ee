"""Generators of random rulestrings for each rule family."""

import base64

from gpulife.rules.neighbourhoods import compute_hensel_classes


def generate_totalistic(generator, neighbour_count=8):
    birth, survival = (
        "".join(str(n) for n in range(neighbour_count + 1) if generator.random() < 0.5)
        for _ in "BS"
    )
    return f"B{birth}/S{survival}" + {8: "", 6: "H", 4: "V"}[neighbour_count]


def generate_isotropic(generator):
    def iter_terms():
        for count in range(9):
            if generator.random() < 0.7:
                classes = compute_hensel_classes(count)
                letters = "".join(letter for letter in classes if generator.random() < 0.5)
                yield f"{count}{generator.choice(['', '-']) if letters else ''}{letters}"

    return f"B{''.join(iter_terms())}/S{''.join(iter_terms())}"


def generate_map(generator, byte_count=64):
    return "MAP" + base64.b64encode(generator.randbytes(byte_count)).decode().rstrip("=")


def add_state_count(rulestring, state_count):
    suffix = rulestring[-1] if rulestring[0] == "B" and rulestring[-1] in "HV" else ""
    return f"{rulestring.removesuffix(suffix)}/{state_count}{suffix}"


RULESTRING_GENERATORS = {
    "life-like": generate_totalistic,
    "hexagonal": lambda generator: generate_totalistic(generator, 6),
    "von Neumann": lambda generator: generate_totalistic(generator, 4),
    "isotropic": generate_isotropic,
    "map": generate_map,
    "hexagonal map": lambda generator: generate_map(generator, 16),
    "von Neumann map": lambda generator: generate_map(generator, 4),
}
