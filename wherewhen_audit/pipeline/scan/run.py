"""A stored scan as users hold it."""

from collections.abc import Sequence

from wherewhen_audit.pipeline.run import Run
from wherewhen_audit.reports import gates
from wherewhen_audit.reports.scan_summary import summarise_scan


class Scan(Run):
    model_word, screened_word = "Encoder", "Scanned"

    def require_whole(self, allowed_missing_share: float) -> None:
        gates.require_whole(self, allowed_missing_share, self._has_changed)
        summarise_scan(self).require_splits()

    def _has_changed(self, name: str, root: str | None, annotations: str | None, split: str | None) -> bool:
        from wherewhen_audit.datasets.readers.assembly import AllAbsentError
        from wherewhen_audit.datasets.readers.every_split import read_every_split

        try:
            now = read_every_split(name, root, annotations, split)
        except AllAbsentError:
            return False
        planned = self.rows("select path, start_seconds, metadata['split'] from stored_plan")
        splits = {(clip.path, clip.start_seconds, clip.metadata["split"]) for clip in now.clips}  # not in the hash
        is_dealt_anew = any(tuple(row.values()) not in splits for row in planned)
        return is_dealt_anew or now.annotations_sha256 != self.record.dataset.annotations_sha256

    def _page(self, examples: int, examples_for: Sequence[str]) -> str:
        from wherewhen_audit.reports.html.scan_page import scan_html

        return scan_html(self)

    def _repr_html_(self) -> str:
        from wherewhen_audit.reports.html.scan_page import scan_findings_html

        return scan_findings_html(self)
