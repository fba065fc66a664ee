"""The `gpulife patterns` command."""

from gpulife.library import get_user_directory, list_user_files, load_catalogue
from gpulife.library.golly import find_golly_directory


def list_patterns() -> None:
    """List the built-in patterns.

    Each name is a valid SOURCE for `gpulife view` and `gpulife run`.
    """
    from rich.console import Console
    from rich.table import Table

    table = Table("name", "size", "description", box=None, pad_edge=False)
    table.columns[0].no_wrap = table.columns[1].no_wrap = True
    for entry in load_catalogue():
        credit = f" ({entry.discoverer})" if entry.discoverer else ""
        size = f"{entry.pattern.width}x{entry.pattern.height}"
        table.add_row(entry.name, size, entry.description + credit)
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(table)
    directory, file_count = get_user_directory(), len(list_user_files())
    footer = f"\nThe viewer also lists the files in {directory} (currently {file_count})."
    console.print(footer, soft_wrap=True)
    if golly_directory := find_golly_directory():
        console.print(f"It lists Golly's collection from {golly_directory}.", soft_wrap=True)
