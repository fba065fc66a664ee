"""Finding and listing Golly's collection, in a temporary file system tree."""

import pytest

from gpulife.errors import FileError
from gpulife.library import golly
from tests.support.command import invoke_cli


@pytest.fixture(autouse=True)
def redirect_search(tmp_path, monkeypatch):
    for name in golly.DIRECTORY_VARIABLE, "XDG_DATA_HOME":
        monkeypatch.delenv(name, raising=False)
    for name, path in {"HOME": "home", "PATH": "path", "PROGRAMFILES": "Program Files"}.items():
        monkeypatch.setenv(name, str(tmp_path / path))
    for name in "_DATA_DIRECTORIES", "_APPLICATION_DIRECTORIES":
        monkeypatch.setattr(golly, name, [f"{tmp_path}{path}" for path in getattr(golly, name)])
    flatpak_directory = f"{tmp_path}{golly._SYSTEM_FLATPAK_DIRECTORY}"
    monkeypatch.setattr(golly, "_SYSTEM_FLATPAK_DIRECTORY", flatpak_directory)


def create_collection(installation):
    (installation / "Patterns" / "Life").mkdir(parents=True)
    return installation / "Patterns"


@pytest.mark.parametrize(
    "installation",
    [
        "usr/share/golly",
        "usr/local/share/golly",
        "var/lib/flatpak/app/org.example.Golly/current/active/files/share/golly",
        "home/.local/share/flatpak/app/org.example.golly/current/active/files/share/golly",
        "Applications/golly-4.3-mac",
        "home/Applications/Golly-3.4-Mac",
        "Program Files/golly-4.3-win-64bit",
        "home/scoop/apps/golly/current",
        "home/golly-4.3-gtk-64bit",
    ],
)
def test_installation_is_found(tmp_path, installation):
    assert golly.find_golly_directory() is None
    expected = create_collection(tmp_path / installation)
    assert golly.find_golly_directory() == expected


@pytest.mark.parametrize(
    ("executable", "installation"),
    [("any/golly", "any"), ("any/bgolly", "any"), ("store/bin/golly", "store/share/golly")],
)
def test_executable_on_path_takes_precedence(tmp_path, executable, installation):
    create_collection(tmp_path / "usr/share/golly")
    expected, target = create_collection(tmp_path / installation), tmp_path / executable
    target.parent.mkdir(exist_ok=True)
    target.touch(0o755)
    (tmp_path / "path").mkdir()
    (tmp_path / "path" / target.name).symlink_to(target)
    assert golly.find_golly_directory() == expected


def test_newest_archive_with_collection_is_selected(tmp_path):
    create_collection(tmp_path / "Applications/golly-3.4-mac")
    expected = create_collection(tmp_path / "Applications/Golly-4.3-Mac")
    (tmp_path / "Applications/golly-5.0-mac.dmg").touch()
    assert golly.find_golly_directory() == expected


def test_environment_variable_overrides_search(tmp_path, monkeypatch):
    create_collection(tmp_path / "usr/share/golly")
    monkeypatch.setenv(golly.DIRECTORY_VARIABLE, str(tmp_path))
    assert golly.find_golly_directory() == tmp_path
    assert f"Golly's collection from {tmp_path}." in invoke_cli("patterns").stdout
    monkeypatch.setenv(golly.DIRECTORY_VARIABLE, "")
    assert golly.find_golly_directory() is None
    monkeypatch.setenv(golly.DIRECTORY_VARIABLE, str(tmp_path / "missing"))
    with pytest.raises(FileError, match=r"GPULIFE_GOLLY_PATTERNS must be a directory.*missing"):
        golly.find_golly_directory()


def test_only_pattern_files_are_listed(tmp_path):
    names = ["a.lif", "B.RLE", "c.mc.gz", "d.mcl", "e.zip", "Life/f.rle.gz"]
    directory = create_collection(tmp_path)
    for name in [*names, "loop.lua", "Life/build.py", "notes.txt", "Wire.rule", "._a.rle"]:
        (directory / name).touch()
    assert golly.list_golly_files(directory) == [directory / name for name in names]
