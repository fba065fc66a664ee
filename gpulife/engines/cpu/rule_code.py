"""The machine code of a rule, whose circuit is optimized once enough work has repaid that."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from gpulife.engines.cpu.target import CompiledModule, Target
from gpulife.rules import Rule
from gpulife.rules.circuit import Circuit
from gpulife.rules.compiler import compile_rule
from gpulife.system.numba_internals import report_compilation

MIN_OPTIMIZED_UPDATES = 5e11
"""An unoptimized circuit loses about as much time on this many cell updates as optimizing takes."""

ModuleGenerator = Callable[[Circuit, Target], Any]


class RuleCode:
    """Its addresses are valid for its lifetime. Engines share it, so their work adds up."""

    def __init__(self, rule: Rule, target: Target) -> None:
        self._rule, self._target = rule, target
        self._update_count = 0
        self._modules: dict[tuple[ModuleGenerator, int, Circuit], CompiledModule] = {}
        self._addresses: dict[tuple[str, int, bool], int] = {}

    def add_updates(self, update_count: int) -> None:
        """Count cell updates that are about to run."""
        self._update_count += update_count

    def expect_updates(self, update_count: int) -> None:
        """Note the cell updates of a whole job, which `add_updates` will count again."""
        if update_count >= MIN_OPTIMIZED_UPDATES:
            self.add_updates(update_count)

    def get_address(self, generate_module: ModuleGenerator, name: str, lane_count: int) -> int:
        """Return the address of the function `name` of a module, which may need compiling."""
        should_optimize = self._update_count >= MIN_OPTIMIZED_UPDATES
        key = name, lane_count, should_optimize
        if key not in self._addresses:
            with report_compilation():
                target = self._target._replace(lane_count=lane_count)
                circuit = compile_rule(self._rule, target.fan_in, should_optimize)
                module_key = generate_module, lane_count, circuit
                # If two threads compile the same module, both must use the one that is kept.
                module = self._modules.get(module_key) or self._modules.setdefault(
                    module_key, CompiledModule(generate_module(circuit, target), target)
                )
                self._addresses[key] = module.get_address(name)
        return self._addresses[key]


get_rule_code = lru_cache(maxsize=64)(RuleCode)
