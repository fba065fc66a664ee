"""The interactive viewer.

    window -> events -> router -> ui (imgui) ------> controller -> tasks -> simulation worker
                            '---> pointer, commands ----^                        |
    renderer <----------------------- frame state <------------------------------'

`model` and `simulation` do not depend on GLFW, OpenGL or imgui.
"""

from collections.abc import Callable
from pathlib import Path

from gpulife.errors import DisplayError
from gpulife.universe import Universe

__all__ = ["show"]


def show(
    create_universe: Callable[[], Universe],
    *,
    paused: bool = False,
    output: Path | None = None,
    log: Path | None = None,
    name: str = "",
    path: Path | None = None,
    theme: str | None = None,
    is_demo: bool = False,
    memory_limit: int | None = None,
) -> None:
    """Open the window and block until it closes. Call on the main thread.

    `create_universe` runs on the worker thread, unless a DisplayError is raised first. `output` is
    saved on closing. Errors are shown in the window. Three are also raised after it closes: failure
    to create any universe, to save `output`, and to write all of `log`.

    `path` is the file that `create_universe` reads, for the list of recent files. `theme` overrides
    the remembered theme. `is_demo` selects the demo's speed and greeting. `memory_limit` applies to
    the universes that the user creates or opens later, even if `create_universe` fails.
    """
    from gpulife.imaging.themes import resolve_theme
    from gpulife.viewer.model.preferences import get_preferences_path

    initial_theme = None if theme is None else resolve_theme(theme)
    try:
        from gpulife.viewer.app import App
    except ModuleNotFoundError as error:
        raise DisplayError(
            f"cannot open a window: {error.name} is not installed. Install the extra `viewer`, "
            "which needs a C++ compiler on Arm, or use `gpulife run`"
        ) from error
    except (ImportError, OSError) as error:
        raise DisplayError(f"cannot open a window: {error}") from error
    app = App(output, log, get_preferences_path(), initial_theme)
    app.controller.documents.memory_limit = memory_limit
    app.run(create_universe, name, paused, path, is_demo)
