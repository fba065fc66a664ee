"""bgolly and Golly's pattern collection, as an oracle."""

import shutil
import subprocess
from pathlib import Path

from tests.support.tools import require_dependency

GOLLY_DIRECTORY = Path("/usr/share/golly")


def require_collection():
    require_dependency(
        (GOLLY_DIRECTORY / "Patterns").is_dir(), "Golly's pattern collection is not installed"
    )
    return GOLLY_DIRECTORY / "Patterns"


def run_bgolly(source, target, generation, algorithm="HashLife"):
    """Run `source` to the absolute `generation`. Only a `.mc` `target` preserves coordinates."""
    require_dependency(shutil.which("bgolly"), "bgolly is not installed")
    options = [
        "-q",
        "-q",
        "-a",
        algorithm,
        "-s",
        f"{GOLLY_DIRECTORY}/Rules/",
        "-m",
        str(generation),
    ]
    subprocess.run(
        ["bgolly", *options, "-o", str(target), str(source)],
        check=True,
        capture_output=True,
        timeout=120,
    )
    return target
