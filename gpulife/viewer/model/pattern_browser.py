"""The searchable list of Golly's collection, the user's pattern files and the built-in patterns."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from gpulife.imaging.views import render_thumbnail
from gpulife.library import CatalogueEntry, get_user_directory, list_user_files, load_catalogue
from gpulife.library.golly import find_golly_directory, list_golly_files, remove_pattern_suffix
from gpulife.pattern import Pattern
from gpulife.viewer.model.pattern_files import load_pattern_to_place
from gpulife.viewer.model.pattern_summary import PatternSummary, summarize_file
from gpulife.viewer.simulation.tasks import Task, TaskTracker

USER_CATEGORY = "your file"
GOLLY_CATEGORY = "Golly"
GOLLY_TITLE = "Golly's collection"


@dataclass(eq=False)
class PatternItem:
    title: str
    subtitle: str
    keywords: str
    """What a search matches besides `title` and `subtitle`. Searching reads no file."""
    loader: Callable[[], Pattern]
    summary: PatternSummary = field(default_factory=PatternSummary)
    path: Path | None = None
    is_from_golly: bool = False
    needs_summary: bool = True
    shows_comments: bool = False

    @classmethod
    def from_entry(cls, entry: CatalogueEntry) -> "PatternItem":
        subtitle = " · ".join(filter(None, (entry.category, entry.discoverer)))
        keywords, summary = f"{entry.name} {entry.description}", PatternSummary(entry.description)
        return cls(entry.title, subtitle, keywords, lambda: entry.pattern, summary)

    @classmethod
    def from_file(cls, path: Path, root: Path, is_from_golly: bool = False) -> "PatternItem":
        category = GOLLY_CATEGORY if is_from_golly else USER_CATEGORY
        directory = "/".join(path.relative_to(root).parent.parts)
        subtitle = " · ".join(filter(None, (category, directory)))
        title = remove_pattern_suffix(path.name) if is_from_golly else path.stem
        loader = partial(load_pattern_to_place, path)
        return cls(title, subtitle, path.name, loader, path=path, is_from_golly=is_from_golly)

    def compute_summary(self, thumbnail_size: int) -> PatternSummary:
        if self.path:
            return summarize_file(self.path, thumbnail_size)
        thumbnail = render_thumbnail(self.loader(), thumbnail_size)
        return PatternSummary(self.summary.description, thumbnail)


@dataclass(eq=False)
class DirectoryNode:
    title: str
    path: Path
    depth: int = 0
    file_count: int = 0
    """Includes the files in subdirectories."""
    subdirectories: dict[str, "DirectoryNode"] = field(default_factory=dict)
    items: list[PatternItem] = field(default_factory=list)

    def add_item(self, item: PatternItem, directory_names: tuple[str, ...]) -> None:
        self.file_count += 1
        if not directory_names:
            self.items.append(item)
            return
        name = directory_names[0]
        if name not in self.subdirectories:
            self.subdirectories[name] = DirectoryNode(name, self.path / name, self.depth + 1)
        self.subdirectories[name].add_item(item, directory_names[1:])

    def iter_rows(self, is_expanded: Callable[["DirectoryNode"], bool]) -> Iterator["Row"]:
        yield self
        if is_expanded(self):
            for subdirectory in self.subdirectories.values():
                yield from subdirectory.iter_rows(is_expanded)
            yield from self.items


Row = PatternItem | DirectoryNode


class PatternBrowser:
    def __init__(self, tasks: TaskTracker) -> None:
        self.query = ""
        self.rows: list[Row] = []
        """The items that match `query`; if it is blank, the tree of expanded directories."""
        self.revision = 0
        """Incremented when `rows` or the text of a row changes."""
        self.is_focus_requested = False
        """Whether the search field must take keyboard focus in the next frame."""
        self._tasks = tasks
        self._items: list[PatternItem] = []
        self._golly_root: DirectoryNode | None = None
        self._expanded_paths: set[Path] = set()
        self._summary_task: Task | None = None

    def request_focus(self) -> None:
        self.is_focus_requested = True

    def take_focus_request(self) -> bool:
        is_requested, self.is_focus_requested = self.is_focus_requested, False
        return is_requested

    def reload_items(self) -> None:
        def read_items() -> list[PatternItem]:
            root = get_user_directory()
            user_items = (PatternItem.from_file(path, root) for path in list_user_files())
            return [*user_items, *map(PatternItem.from_entry, load_catalogue())]

        def set_items(items: list[PatternItem]) -> None:
            self._items = items
            self._update_rows()

        def set_golly_root(root: DirectoryNode | None) -> None:
            self._golly_root = root
            self._update_rows()

        label = "Reading the library"
        self._tasks.submit_background(label, read_items, set_items, blocks_input=True)
        self._tasks.submit_background(label, _read_golly_tree, set_golly_root)

    def search_items(self, query: str) -> list[Row]:
        """Store `query`, and return `rows`."""
        if query != self.query:
            self.query = query
            self._update_rows()
        return self.rows

    def is_expanded(self, node: DirectoryNode) -> bool:
        return node.path in self._expanded_paths

    def toggle_directory(self, node: DirectoryNode) -> None:
        self._expanded_paths ^= {node.path}
        self._update_rows()

    def toggle_comments(self, item: PatternItem) -> None:
        item.shows_comments = not item.shows_comments
        self.revision += 1

    def request_summary(self, visible_rows: Iterable[Row], thumbnail_size: int) -> None:
        """Compute the first missing summary. One at a time, so that other tasks are not delayed."""
        items = (row for row in visible_rows if isinstance(row, PatternItem) and row.needs_summary)
        item = next(items, None)
        if item is None or self._summary_task in self._tasks.pending:
            return

        def set_summary(summary: PatternSummary) -> None:
            item.summary = summary
            self.revision += 1

        item.needs_summary = False
        compute_summary = partial(item.compute_summary, thumbnail_size)
        self._summary_task = self._tasks.submit_background("", compute_summary, set_summary)

    def _update_rows(self) -> None:
        root, is_searching = self._golly_root, bool(_split_query(self.query))
        golly_rows = root.iter_rows(lambda n: is_searching or self.is_expanded(n)) if root else ()
        self.rows = [*golly_rows, *self._items]
        if is_searching:
            items = (row for row in self.rows if isinstance(row, PatternItem))
            self.rows = [*_find_matches(items, self.query)]
        self.revision += 1


def _read_golly_tree() -> DirectoryNode | None:
    if (directory := find_golly_directory()) is None:
        return None
    root = DirectoryNode(GOLLY_TITLE, directory)
    for path in list_golly_files(directory):
        item = PatternItem.from_file(path, directory, is_from_golly=True)
        root.add_item(item, path.relative_to(directory).parent.parts)
    return root


def _split_query(query: str) -> list[str]:
    return query.casefold().replace("-", " ").split()


def _find_matches(items: Iterable[PatternItem], query: str) -> list[PatternItem]:
    """Return the items that contain every word of `query`: Golly's last, title matches first."""
    words = _split_query(query)

    def has_all_words(*texts: str) -> bool:
        text = " ".join(texts).casefold()
        return all(word in text for word in words)

    def compute_rank(item: PatternItem) -> tuple[bool, ...]:
        return (
            item.is_from_golly,
            _split_query(item.title) != words,
            not has_all_words(item.title),
            not has_all_words(item.title, item.subtitle),
        )

    matches = (item for item in items if has_all_words(item.title, item.subtitle, item.keywords))
    return sorted(matches, key=compute_rank)
