"""Help, mistyped commands and the numbers in options."""

import re
import shlex

import pytest
import typer
from PIL import Image

from gpulife import cli, viewer
from gpulife.cli.help import EXAMPLES
from gpulife.imaging.palettes import PALETTES
from tests.support.command import invoke_cli, run_and_get_summary

COMMANDS = typer.main.get_command(cli.app).commands


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)], ids=str)
def test_help_lists_options_and_examples_without_type_notation(command):
    result = invoke_cli(*command, "--help")
    assert result == invoke_cli("help", *command) == (0, result.stdout, "")
    assert "Examples:" in result.stdout
    assert not re.search(r"[<>{}]|\[\[|None", result.stdout)
    assert max(map(len, result.stdout.splitlines())) <= 80
    for parameter in COMMANDS[command[0]].params if command else ():
        assert (parameter.metavar or parameter.opts[0]) in result.stdout
        assert all(name in result.stdout for name in parameter.opts if name.startswith("-"))


@pytest.mark.parametrize("name", COMMANDS)
def test_examples_parse(name):
    for example in EXAMPLES[name]:
        assert shlex.split(example)[:2] == ["gpulife", name]
        COMMANDS[name].make_context(name, shlex.split(example)[2:])


def test_every_offered_theme_is_accepted():
    help_text = " ".join(invoke_cli("help", "run").stdout.split())
    for name in re.search(r"--theme NAME .*?: (.*?)\.", help_text)[1].split(", "):
        run_and_get_summary("glider", "-g", 0, "--picture", "a.png", "--theme", name)
        with Image.open("a.png") as picture:
            colours = {colour for _, colour in picture.convert("RGB").getcolors()}
        assert PALETTES[name].live in colours


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("benchmark --quick", "gpulife bench"),
        ("rnu glider", "gpulife run"),
        ("Run", "gpulife run"),
        ("pattern", "gpulife patterns"),
        ("list", "gpulife patterns"),
        ("hlep", "gpulife help"),
        ("help benchmark", "gpulife help bench"),
    ],
)
def test_mistyped_command_gets_suggestion(arguments, expected, tmp_path):
    (tmp_path / "benchmark").mkdir()
    result = invoke_cli(*arguments.split())
    assert (result.exit_status, result.stdout) == (2, "")
    assert f"did you mean `{expected}`?" in result.stderr


@pytest.mark.parametrize(("name", "expected"), [("gun", "gosper-gun"), ("run.rle", "cannot read")])
def test_missing_source_is_not_reported_as_command(name, expected):
    result = invoke_cli(name)
    assert (result.exit_status, expected in result.stderr) == (1, True)


@pytest.mark.parametrize("name", ["help", "version", "benchmark"])
def test_file_named_like_command_opens(name, tmp_path, monkeypatch):
    universes = []
    monkeypatch.setattr(viewer, "show", lambda create, **_: universes.append(create()))
    (tmp_path / name).write_text("x = 3, y = 1\n3o!\n")
    assert invoke_cli(name, "--size", 8).exit_status == 0
    assert universes[0].population == 3


def test_version_is_accepted_as_command():
    assert invoke_cli("version") == invoke_cli("--version")
    assert re.fullmatch(r"gpulife \d\S+\n", invoke_cli("version").stdout)


def test_every_numeric_option_accepts_number_notations(tmp_path):
    template = (
        "--soup {} --seed {} --size {} -g {} --threads {} --every {} --checkpoint-every {} "
        "--region {} --csv {name}.csv --picture {name}.png --checkpoint {name}.gpulife"
    )
    values = {
        "plain": "0.35 9007199254740993 128x100 1000 1 500 3600 -10,0,64,20",
        "short": "35% 9.007199254740993e15 2^7x1e2 1,000 2^0 5e2 3,600 -1e1,0,2^6x2e1",
    }
    results = []
    for name, text in values.items():
        summary = run_and_get_summary(*template.format(*text.split(), name=name).split())
        files = [(tmp_path / f"{name}.{suffix}").read_bytes() for suffix in ("csv", "png")]
        results.append((summary | {"seconds": None}, files))
    assert results[0] == results[1]


@pytest.mark.parametrize(
    ("arguments", "exit_status", "message"),
    [
        ("run -g -1", 2, "-g/--generations must be at least 0, got '-1'"),
        ("run -g 1.5", 2, "-g/--generations must be an integer"),
        ("run -g 9^999999999", 2, "at most 1e100, got '9^999999999'"),
        ("run --every 0", 2, "--every must be at least 1, got '0'"),
        ("view --threads 0", 2, "--threads must be at least 1, got '0'"),
        ("run --checkpoint-every -1", 2, "--checkpoint-every must be at least 0, got '-1'"),
        ("run --soup half", 2, "--soup must be from 0 to 1 or from 0% to 100%"),
        ("run --soup 50", 1, "--soup must be a density from 0 to 1 or from 0% to 100%, got 50"),
        ("run --seed 2^64", 1, "--seed must be below 2**64, got 18446744073709551616"),
        ("view --size 1e19", 1, "--size must be at most 4611686018427387904, got '1e19'"),
        ("run --size 640,480", 1, "write 640x480, or 640480 for a square"),
        ("run --gif a.gif --region 0,0,0,5", 1, "WIDTH of --region must be at least 1, got '0'"),
        ("bench --size 64", 2, "--size must be a square with a side of at least 128, got '64'"),
        ("run --picture a.png --theme activity", 1, "night, ember, phosphor, paper"),
        ("run --generation 5", 2, "--generations"),
        ("replay", 2, "See `gpulife help replay`"),
    ],
)
def test_invalid_option_reports_name_value_and_limit(arguments, exit_status, message):
    result = invoke_cli(*arguments.split())
    assert (result.exit_status, result.stdout) == (exit_status, "")
    assert message in result.stderr
