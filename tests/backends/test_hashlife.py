"""HashLife and the adaptive backend against the reference engine, and at their limits."""

import copy
import gc
import os
import pickle
import signal
import threading
import weakref

import numpy as np
import pytest

from gpulife import Pattern, Rule, Universe, pattern_named
from gpulife.backends.adaptive.policy import SwitchPolicy
from gpulife.backends.hashlife import backend as hashlife
from gpulife.errors import ArgumentError, RuleError, SizeError
from gpulife.geometry import Viewport
from gpulife.quadtree import leaf_codegen, store
from gpulife.rules.background import is_background_live

RULES = ["B3/S23", "B2-a/S12", "B2/S34H", "345/2/4", "23/3/200", "B013/S23", "B017/S45678"]


@pytest.fixture
def limit_memory(monkeypatch):
    def set_limit(record_count):
        byte_count = record_count * store.BYTES_PER_RECORD
        monkeypatch.setattr(store, "get_memory_limit", lambda _: byte_count)

    return set_limit


@pytest.fixture
def force_interruptions(monkeypatch):
    """Collect garbage at every third reservation, and switch algorithms at random."""
    rng, reserve_records = np.random.default_rng(0), store.NodeStore.reserve_records

    def collect_and_reserve(self, count, pinned=None):
        if not rng.integers(3):
            self._collect_garbage(pinned, keeps_futures=bool(rng.integers(2)))
        reserve_records(self, count, pinned)

    monkeypatch.setattr(store.NodeStore, "reserve_records", collect_and_reserve)
    monkeypatch.setattr(hashlife, "BATCH_NODE_COUNT", 64)
    monkeypatch.setattr(hashlife, "FIRST_JUMP_LENGTH", 16)
    monkeypatch.setattr(SwitchPolicy, "should_leave_hashlife", lambda *_: rng.random() < 0.6)
    monkeypatch.setattr(SwitchPolicy, "should_try_hashlife", lambda *_: rng.random() < 0.4)
    monkeypatch.setattr(SwitchPolicy, "finish_dense", lambda _: None)


def generate_edit(rng, state_count, x, y, max_width, max_height):
    """Return a function that applies one random edit to a universe, offset by (dx, dy)."""
    width, height = int(rng.integers(1, max_width + 1)), int(rng.integers(1, max_height + 1))
    states = rng.integers(state_count, size=(height, width)) * (rng.random((height, width)) < 0.4)
    pattern, kind = Pattern.from_array(states), rng.choice(["or", "xor", "replace", 0, 1, "toggle"])

    def apply_edit(universe, dx=0, dy=0):
        if kind == "toggle":
            universe.toggle(x + dx, y + dy)
        elif kind.isdigit():
            universe.fill((x + dx, y + dy, width, height), int(kind))
        else:
            universe.stamp(pattern, x + dx, y + dy, str(kind))

    return apply_edit


@pytest.mark.parametrize("rule", [*RULES, "23/03/3"])
@pytest.mark.parametrize("size", [(1, 1), (8, 32), (256, 64), (128, 128)])
def test_torus_matches_reference(rule, size, force_interruptions):
    rng, (width, height) = np.random.default_rng(size), size
    actual, expected = (Universe(*size, rule, engine) for engine in ("hashlife", "reference"))
    for _ in range(6):
        x, y = rng.integers(-300, 300, 2).tolist()
        apply_edit = generate_edit(rng, Rule(rule).state_count, x, y, width, height)
        box, generations = (y, x, (width + 1) // 2, height), int(rng.integers(70))
        for universe in actual, expected:
            universe.fill(box, 0.3, seed=generations)
            apply_edit(universe)
            universe.step(generations)
        assert np.array_equal(actual.to_array(), expected.to_array())
        assert np.array_equal(actual.to_array(box), expected.to_array(box))
        for query in Universe.digest, Universe.bounding_box, lambda universe: universe.population:
            assert query(actual) == query(expected)
        for shift in 0, 2, 6, 7:
            counts = -(-width >> shift), -(-height >> shift)
            viewport = Viewport(x % counts[0], y % counts[1], *counts, shift)
            assert np.array_equal(actual.render_view(viewport), expected.render_view(viewport))


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("engine", ["hashlife", "auto", "cpu"])
def test_plane_matches_large_torus(rule, engine, force_interruptions):
    rng, rule, half = np.random.default_rng(len(rule)), Rule(rule), 1024
    plane, torus = Universe(rule=rule, engine=engine), Universe(2 * half, 2 * half, rule, "cpu")
    torus_box, engines = (0, 0, 2 * half, 2 * half), set()

    def toggle_background():
        if is_background_live(rule, torus.generation):
            torus.stamp(Pattern.from_array(np.ones(torus_box[2:], np.uint8)), 0, 0, "xor")

    for _ in range(7):
        apply_edit = generate_edit(
            rng, rule.state_count, *rng.integers(-150, 50, 2).tolist(), 99, 99
        )
        apply_edit(plane)
        apply_edit(torus, half, half)
        generations = int(rng.integers(1, 120))
        toggle_background()
        torus.step(generations)
        toggle_background()
        while plane.generation < torus.generation:
            plane.step(torus.generation - plane.generation, max_seconds=0)
            engines.add(plane.engine)
        assert plane.population == torus.population
        if box := plane.bounding_box():
            assert box.translate(half, half) == torus.bounding_box()
            assert plane.to_pattern() == torus.to_pattern(torus.bounding_box())
        for shift in 0, 3, 6, 8:
            count = min(300, 2 * half >> shift)
            start = (half >> shift) - count // 2
            expected = torus.render_view(Viewport(start, start, count, count, shift))
            actual = plane.render_view(Viewport(-(count // 2), -(count // 2), count, count, shift))
            assert np.array_equal(actual, expected)
    assert engines == ({"hashlife", "cpu"} if engine == "auto" else {engine})


def create_plane(name, x=0, y=0, **options):
    universe = Universe(**options)
    universe.stamp(pattern_named(name), x, y)
    return universe


def test_digest_depends_on_cells_and_positions_alone():
    universes = [create_plane("acorn", -70, 9, engine=name) for name in ("hashlife", "cpu")]
    for universe in universes:
        universe.step(300)
    restored = Universe(rule="23/3/5")
    restored.toggle(2**61, 5)
    restored.stamp(pattern := universes[0].to_pattern(), *pattern.position)
    restored.toggle(2**61, 5)
    # A literal, because logs store digests.
    assert {universe.digest() for universe in (*universes, restored)} == {
        "1247eb03a1b0eab8f29b13c5230313b1"
    }
    offsets = 0, 1, 32, 64, 128, -64, 2**40
    digests = {create_plane("glider", x, y).digest() for x in offsets for y in offsets}
    assert len(digests) == len(offsets) ** 2


def test_generations_and_populations_exceed_64_bits():
    pulsar = create_plane("pulsar")
    pulsar.step(3 * 10**50 + 1)
    assert (pulsar.generation, pulsar.population) == (3 * 10**50 + 1, 56)
    square = Universe()
    square.fill((-(2**61), 3, 2**62 + 1, 2**61), density=1)
    assert square.population == (2**62 + 1) * 2**61
    assert square.render_view(Viewport(-1, 0, 2, 1, 60)).tolist() == [[255, 255]]
    square.step()
    assert square.population == 2 * (2**62 - 1) + 2 * (2**61 - 2) + 4


def test_gun_emits_one_glider_per_period():
    gun = create_plane("gosper-gun")
    gun.step(30 * 10**15)
    assert gun.population == 36 + 5 * 10**15
    for duplicate in gun.copy(), copy.deepcopy(gun), pickle.loads(pickle.dumps(gun)):
        assert (duplicate.generation, duplicate.digest()) == (gun.generation, gun.digest())
    with pytest.raises(SizeError, match="a pattern of"):
        gun.to_pattern()
    with pytest.raises(SizeError, match="an array of"):
        gun.to_array()


def test_glider_stops_at_the_coordinate_limit():
    glider = create_plane("glider")
    with pytest.raises(SizeError, match="limit of x and y"):
        glider.step(10**30)
    x, y, width, height = glider.bounding_box()
    assert (glider.population, max(x + width, y + height) - 1) == (5, 2**62)
    assert 2**64 - 16 < glider.generation < 2**64
    with pytest.raises(ArgumentError, match="x and y must be in"):
        glider.toggle(2**62 + 1, 0)


def test_glider_circles_largest_torus():
    universe = Universe(2**62, 2**61)
    universe.stamp(pattern_named("glider"), -1, -1)
    digest = universe.digest()
    assert universe.bounding_box(across_seam=True) == (2**62 - 1, 2**61 - 1, 3, 3)
    universe.step(2**63)
    assert universe.digest() != digest
    universe.step(2**63)
    assert (universe.engine, universe.digest()) == ("hashlife", digest)
    with pytest.raises(SizeError, match="a soup of"):
        universe.randomize()


def test_small_memory_limit_gives_the_same_cells(limit_memory):
    expected = create_plane("acorn", engine="hashlife")
    expected.step(6000)
    limit_memory(4096)
    actual = create_plane("acorn", engine="hashlife")
    actual.step(6000)
    assert actual.digest() == expected.digest()
    assert actual._backend.store.collection_count > 3
    assert len(actual._backend.store.pool) == 4096


@pytest.mark.parametrize("engine", ["hashlife", "auto"])
def test_memory_shortage_keeps_the_universe(limit_memory, monkeypatch, engine):
    monkeypatch.setattr(SwitchPolicy, "should_leave_hashlife", lambda *_: False)
    limit_memory(4096)
    actual, expected = (Universe(rule="B2/S", engine=name) for name in (engine, "cpu"))
    for universe in actual, expected:
        universe.fill((0, 0, 9, 9), seed=1)
    if engine == "auto":
        actual.step(900)
    else:
        with pytest.raises(SizeError, match="memory limit"):
            actual.step(900)
    expected.step(actual.generation)
    assert actual.generation > 100
    assert (actual.population, actual.bounding_box()) == (
        expected.population,
        expected.bounding_box(),
    )


def test_sigint_interrupts_a_jump():
    universe = Universe(rule="B2/S", engine="hashlife")
    universe.fill((0, 0, 9, 9), seed=1)
    expected = universe.copy("cpu")
    universe.prepare()
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        universe.step(10**12)
    expected.step(universe.generation)
    assert universe.digest() == expected.digest()


def test_soup_reaches_a_late_generation():
    universes = [Universe(engine=engine) for engine in ("auto", "hashlife")]
    for universe in universes:
        universe.fill((-200, -100, 500, 400), seed=1)
        universe.step(10**12)
    assert universes[0].digest() == universes[1].digest()


def test_rule_change_discards_results_and_missing_states():
    actual, expected = Universe(rule="345/2/6"), Universe(1024, 1024, "345/2/6", "cpu")
    for universe in actual, expected:
        universe.fill((400, 400, 90, 90), seed=1)
        for rule in "345/2/6", "345/2/5", "B3/S23", "B36/S23", "23/3/3":
            universe.rule = rule
            universe.step(40)
    assert actual.to_pattern() == expected.to_pattern(expected.bounding_box())


@pytest.mark.parametrize(
    ("create_universe", "error_class", "message"),
    [
        (lambda: Universe(100, 64, engine="hashlife"), SizeError, "powers of two"),
        (lambda: Universe(64, 64, engine="hashlife", wraps=False), SizeError, "64x64 plane"),
        (lambda: Universe(rule="23/03/3"), RuleError, "pass a size"),
        (lambda: Universe(wraps=True), SizeError, "needs a width"),
        (lambda: Universe(64), ArgumentError, "height must be an integer"),
        (lambda: Universe().randomize(), SizeError, "use fill"),
        (lambda: Universe().step(1, max_seconds="1"), ArgumentError, "max_seconds must be"),
        (lambda: Universe().prepare("1"), ArgumentError, "generations must be"),
        (lambda: Universe().to_array((0, (1, 2), 3, 4)), ArgumentError, "y must be"),
        (lambda: Universe(backend="mpi"), SizeError, "--size"),
    ],
)
def test_unsupported_arguments_are_rejected(create_universe, error_class, message):
    with pytest.raises(error_class, match=message):
        create_universe()


def test_soup_memory_counts_whole_tiles(monkeypatch):
    byte_counts = []
    monkeypatch.setattr(hashlife, "require_memory", lambda count, _: byte_counts.append(count))
    for width in 1, 64:
        Universe().fill((0, 0, width, 640))
    assert byte_counts[0] == byte_counts[1]


@pytest.mark.parametrize("generation", [1, 4])
def test_background_follows_the_counter_after_a_dense_step(generation):
    actual, expected = (create_plane("acorn", engine=name) for name in ("cpu", "hashlife"))
    for universe in actual, expected:
        universe.step(2)
        universe.generation = generation
        universe.step(2)
        universe.rule = "B013/S23"
        universe.step(3)
    assert actual.digest() == expected.digest()


def test_unfinished_jump_outlives_the_cache_of_leaf_code(monkeypatch):
    monkeypatch.setattr(hashlife, "BATCH_NODE_COUNT", 16)
    universe = Universe(rule="B36/S125", engine="hashlife")
    universe.fill((0, 0, 512, 512), seed=1)
    expected = universe.copy("cpu")
    universe.step(60, max_seconds=0)
    assert universe.generation == 0
    module = weakref.ref(leaf_codegen.compile_leaf_step(universe.rule, True)[0])
    leaf_codegen.compile_leaf_step.cache_clear()
    gc.collect()
    assert module() is not None
    for each in universe, expected:
        each.step(60)
    assert universe.digest() == expected.digest()


def test_dense_region_runs_on_each_engine(engine_name):
    actual, expected = (create_plane("glider", -1, -1, engine=e) for e in (engine_name, "hashlife"))
    for universe in actual, expected:
        universe.step(2)
        universe.stamp(universe.get_region(), 9, -70, "xor")
        universe.step(1)
    assert (actual.engine, actual.population) == (engine_name, 10)
    assert (actual.digest(), actual.bounding_box()) == (expected.digest(), expected.bounding_box())
