import pytest

from gpulife.rules import Rule, compiler
from gpulife.rules.synthesis import synthesize_circuit
from gpulife.system import disk_cache

RULE = Rule("HighLife")


@pytest.fixture
def synthesis_calls(cache_directory, monkeypatch):
    calls = []

    def record_synthesis(truth_table, fan_in):
        calls.append(truth_table)
        return synthesize_circuit(truth_table, fan_in, work_budget=0)

    monkeypatch.setattr(compiler, "synthesize_circuit", record_synthesis)
    return calls


def compile_without_memoization(rule=RULE):
    return compiler.compile_rule.__wrapped__(rule, 2)


def test_truth_table_is_synthesized_once(synthesis_calls):
    assert compile_without_memoization() == compile_without_memoization()
    compile_without_memoization(Rule("23/36/5"))
    assert synthesis_calls == [RULE.truth_table]


def test_life_uses_neither_synthesis_nor_disk_cache(synthesis_calls, cache_directory):
    compile_without_memoization(Rule("Life"))
    assert not synthesis_calls
    assert not cache_directory.exists()


@pytest.mark.parametrize(
    "corrupt_data",
    [
        lambda data: data[: len(data) // 2],
        lambda data: b"",
        lambda data: b"7",
        lambda data: data.replace(b"[6, [", b"[8, ["),
        lambda data: data.replace(b"[6, [", b"[6, [999, "),
    ],
)
def test_corrupt_entry_is_replaced(corrupt_data, synthesis_calls, cache_directory):
    circuit = compile_without_memoization()
    (path,) = (cache_directory / "circuits").iterdir()
    original = path.read_bytes()
    path.write_bytes(corrupt_data(original))
    assert compile_without_memoization() == circuit
    assert path.read_bytes() == original


def test_changed_source_hash_causes_cache_miss(synthesis_calls, monkeypatch):
    compile_without_memoization()
    monkeypatch.setattr(disk_cache, "hash_sources", lambda _: "another version")
    compile_without_memoization()
    assert len(synthesis_calls) == 2


def test_compiles_without_writable_cache_directory(synthesis_calls, cache_directory):
    cache_directory.write_text("not a directory")
    assert compile_without_memoization() == compile_without_memoization()
    assert len(synthesis_calls) == 2
