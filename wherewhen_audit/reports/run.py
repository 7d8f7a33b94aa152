"""A stored run as users hold it: it answers queries, writes its report, and displays itself in a notebook.

Drawing is imported when it is needed, since matplotlib is slow to load.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wherewhen_audit.queries.run import StoredMasks, StoredRun


@dataclass(frozen=True)
class ClipMasks(StoredMasks):
    _run: StoredRun = field(repr=False)
    _clip_id: str = field(repr=False)

    def _repr_png_(self) -> bytes:
        from wherewhen_audit.reports.figures.notebook import stored_masks_png
        from wherewhen_audit.reports.figures.stored_clip import find_clips

        [stored] = find_clips(self._run, [self._clip_id]).values()
        return stored_masks_png(self.appearance, self.motion, self.keep, stored.footage())


class Run(StoredRun):
    def masks(self, clip_id: str) -> ClipMasks:
        masks = super().masks(clip_id)
        return ClipMasks(masks.appearance, masks.motion, masks.keep, self, str(clip_id))

    def report(
        self, out: str | os.PathLike[str] | None = None, *, examples: int = 20, examples_for: Sequence[str] = ()
    ) -> str:
        """Write the HTML report to `out`, or else into the run, and say where."""
        from wherewhen_audit.reports.html.document import build_report
        from wherewhen_audit.reports.html.pages import save_page
        from wherewhen_audit.reports.html.scan_page import scan_html

        named = [examples_for] if isinstance(examples_for, str) else examples_for
        html = (
            scan_html(self) if self.record.is_scan else build_report(self, examples=examples, examples_for=named).html
        )
        return save_page(html, self, None if out is None else Path(out).expanduser())

    def _repr_html_(self) -> str:
        from wherewhen_audit.reports.html.document import findings_html
        from wherewhen_audit.reports.html.scan_page import scan_findings_html

        return (scan_findings_html if self.record.is_scan else findings_html)(self)
