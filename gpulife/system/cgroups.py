"""Finds this process's Linux control groups, through which Docker and Slurm limit its resources."""

from pathlib import Path

CGROUP_ROOT, CGROUP_MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def list_cgroups(controller: str, root: Path, membership: Path) -> list[Path]:
    """Return the directories of the process's cgroup for `controller` and of its ancestors.

    Each line of `membership` is "id:controllers:path". A v1 hierarchy is mounted at
    `root`/controller. Otherwise the v2 hierarchy applies, which lists no controllers.
    """
    paths: dict[str, str] = {}
    for line in read_attribute(membership).splitlines():
        _, controllers, path = line.split(":", 2)
        paths |= dict.fromkeys(controllers.split(","), path)
    mount_point = root / controller if controller in paths else root
    parts = Path(paths.get(controller, paths.get("", "/"))).parts[1:]
    # A container may mount only its own subtree, while the path starts at the host's root.
    while parts and not mount_point.joinpath(*parts).is_dir():
        parts = parts[1:]
    return [mount_point.joinpath(*parts[:depth]) for depth in range(len(parts) + 1)]


def read_attribute(path: Path) -> str:
    """Return the stripped text of `path`, or "" if it is absent or unreadable."""
    try:
        return path.read_text("utf-8", "surrogateescape").strip()
    except OSError:
        return ""
