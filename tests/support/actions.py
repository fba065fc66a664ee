"""Seeded generation of random actions of every type, biased to the edges of the universe."""

import random

import numpy as np

from gpulife import Pattern, Universe
from gpulife.history import Batch, Clear, Fill, SetRule, Stamp, Step, Stroke, Toggle

RULES = ("B3/S23", "345/2/4")
EDIT_OPERATIONS = ("toggle", "stroke", "stamp", "fill", "clear", "rule")
OPERATIONS = (*EDIT_OPERATIONS, "step", "step", "step", "batch", "undo", "undo", "redo", "reset")


def is_unbounded(universe):
    return not universe.surface or universe.width > 2**32


class ActionGenerator(random.Random):
    def __init__(self, seed, max_generations=20):
        super().__init__(seed)
        self.max_generations = max_generations

    def create_universe(self, engine, sides=(1, 3, 17, 63, 64, 65, 130)):
        """Return a random soup at generation 0 or 2."""
        width, height = self.choices(sides, k=2)
        universe = Universe(width, height, self.choice(RULES), engine, wraps=self.random() < 0.75)
        universe.randomize(0.4, self.getrandbits(64))
        universe.step(self.choice((0, 2)))
        return universe

    def choose_interval(self, size, wraps, max_length):
        length = self.randint(1, min(size, max_length))
        edge_offsets = (-1, size - 1, size, -size - 2) if wraps else ()
        start = self.choice((0, size - length, self.randint(0, size - length), *edge_offsets))
        return start, length

    def choose_box(self, universe, max_length=1000):
        if is_unbounded(universe):
            lengths = (self.randint(1, min(300, max_length)) for _ in range(2))
            return self.randint(-200, 100), self.randint(-200, 100), *lengths
        x, width = self.choose_interval(universe.width, universe.wraps, max_length)
        y, height = self.choose_interval(universe.height, universe.wraps, max_length)
        return x, y, width, height

    def create_action(self, operation, universe):
        x, y, width, height = box = self.choose_box(universe)
        match operation:
            case "step":
                return Step(self.randint(1, self.max_generations))
            case "toggle":
                return Toggle(*self.choose_box(universe, 1)[:2])
            case "stroke":
                points = [(x + self.randint(-90, 90), y + self.randint(-90, 90)) for _ in range(2)]
                return Stroke([(x, y), *points], self.randrange(universe.rule.state_count))
            case "stamp":
                generator = np.random.default_rng(self.getrandbits(32))
                states = generator.integers(universe.rule.state_count, size=(height, width))
                states *= generator.random(states.shape) < self.choice((0, 0.1, 1))
                mode = self.choice(("or", "xor", "replace"))
                return Stamp(Pattern.from_array(states), x, y, mode)
            case "fill":
                if not is_unbounded(universe):
                    box = self.choice((box, box, (0, 0, universe.width, universe.height)))
                return Fill(box, self.choice((0, 0.3, 0.5, 1)), self.getrandbits(64))
            case "clear":
                return Batch([Clear(), Fill(box, 0.4, 1)]) if self.random() < 0.7 else Clear()
            case "rule":
                return SetRule(self.choice(RULES))
        # SetRule comes last, because the other actions are generated for the current rule.
        operations = [
            *self.choices(("step", *EDIT_OPERATIONS[:-1]), k=3),
            self.choice(("rule", "toggle")),
        ]
        return Batch([self.create_action(name, universe) for name in operations])

    def apply_operation(self, history, operation):
        if operation in ("undo", "redo", "reset"):
            getattr(history, operation)()
        else:
            action = self.create_action(operation, history.universe)
            history.apply(action, joins=self.random() < 0.2)
