"""A stored scan as users hold it."""

from collections.abc import Sequence

from wherewhen_audit.datasets.clips import ClipSet
from wherewhen_audit.pipeline.run import Run
from wherewhen_audit.reports import gates
from wherewhen_audit.reports.scan_summary import summarise_scan


class Scan(Run):
    model_word, screened_word = "Encoder", "Scanned"

    def require_whole(self, allowed_missing_share: float) -> None:
        gates.require_whole(self, allowed_missing_share, self._change)
        summarise_scan(self).require_compared(allowed_missing_share)

    def _read_dataset(self, name: str, root: str | None, annotations: str | None, split: str | None) -> ClipSet:
        from wherewhen_audit.datasets.readers.every_split import read_every_split

        return read_every_split(name, root, annotations, split)

    def _page(self, examples: int, examples_for: Sequence[str]) -> str:
        from wherewhen_audit.reports.html.scan_page import scan_html

        return scan_html(self, has_pictures=examples > 0 or bool(examples_for), pictures_for=examples_for)

    def _repr_html_(self) -> str:
        from wherewhen_audit.reports.html.scan_page import scan_findings_html

        return scan_findings_html(self)
