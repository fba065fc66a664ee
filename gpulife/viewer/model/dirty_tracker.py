"""Tracks whether manual edits are unsaved. Steps, clears and whole-grid fills do not count."""


class DirtyTracker:
    """Saves and loads are asynchronous, so each reports the `revision` at its submission."""

    def __init__(self) -> None:
        self.revision = 0
        self._saved_revision = 0
        self._is_universe_edited = False

    @property
    def is_dirty(self) -> bool:
        return self.revision != self._saved_revision

    def record_edit(self) -> None:
        self.revision += 1
        self._is_universe_edited = True

    def record_undo_or_redo(self) -> None:
        """Either may restore an edit that the last save did not contain."""
        self.revision += self._is_universe_edited

    def record_save(self, revision: int) -> None:
        self._saved_revision = revision

    def record_load(self, revision: int) -> None:
        self._saved_revision = revision
        self._is_universe_edited = self.is_dirty
