"""A stored run as users hold it: it answers queries, writes its report, displays itself, and helps with a repair.

Drawing and editing are imported when they are needed, since matplotlib and torch are slow to load.
"""

import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import pandas as pd

from wherewhen_audit.datasets.clips import ClipSet
from wherewhen_audit.errors import AuditError
from wherewhen_audit.queries.mask_arrays import MaskStack
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.reports import gates
from wherewhen_audit.schemas.mask_codec import StoredMasks
from wherewhen_audit.schemas.run_record import TORCH_DATASET
from wherewhen_audit.schemas.segments import Segments
from wherewhen_audit.storage.ledger import clips_done, stored_segments

if TYPE_CHECKING:
    from wherewhen_audit.cues.augmentation import Augmentation
    from wherewhen_audit.pipeline.inputs.inputs import Live
    from wherewhen_audit.pipeline.monitor.monitor import Monitor
    from wherewhen_audit.pipeline.repair.augmented import AugmentedDataset
    from wherewhen_audit.reports.stored_cues import StoredCue
    from wherewhen_audit.reports.why import ClipAnswers

_OTHER_CLIPS = "it has other clips, labels, groups or splits"


@dataclass(frozen=True)
class ClipMasks(StoredMasks):
    _run: StoredRun = field(repr=False)
    _clip_id: str = field(repr=False)

    def _repr_png_(self) -> bytes:
        from wherewhen_audit.reports.figures.notebook import stored_masks_png
        from wherewhen_audit.reports.figures.stored_clip import find_clips

        [stored] = find_clips(self._run, [self._clip_id]).values()
        return stored_masks_png(self, stored.footage())


class Run(StoredRun):
    model_word, screened_word = "Model", "Screened"
    live: "Live | None" = None  # the model and the Dataset, in the run that `audit` returns

    @overload
    def masks(self, clip_id: str | int) -> ClipMasks: ...  # type: ignore[overload-overlap]
    @overload
    def masks(self, clip_id: Iterable[str | int]) -> MaskStack: ...
    def masks(self, clip_id: Any) -> ClipMasks | MaskStack:
        """One clip's `.appearance` (T, H, W), `.motion` (T,) and `.keep` (T,), or those of a list of clips, stacked."""
        if isinstance(clip_id, Iterable) and not isinstance(clip_id, str):
            return self.mask_stack(clip_id)
        [masks] = self.mask_stack([clip_id])
        return ClipMasks(masks.appearance, masks.motion, masks.keep, masks.informative, self, str(clip_id))

    def segments(self, clip_id: str) -> Segments | None:
        """Its `.actor` and `.object`, each (T, H, W) in [0, 1] on the model's frames. None if no actor was found.

        A video that no trial needed is segmented now.
        """
        self.require_audit("segments")
        record, clip_id = self.record, self.clip(clip_id).clip_id
        if (row := self.ask(lambda _: stored_segments(self.folder, record, [clip_id])).get(clip_id)) is None:
            if record.segmenter is None:
                raise AuditError(f"{self.folder.location} has no segments. Repeat its command, without --skip-cues.")
            if record.dataset.name == TORCH_DATASET:
                raise AuditError(f"No trial needed item {clip_id} segmented. The view segments lists those that are.")
            from wherewhen_audit.pipeline.repair.segments import segmented_video

            row = segmented_video(record, self.clip(clip_id))
        if row.get("error"):
            raise AuditError(f"Clip {clip_id!r} could not be segmented: {row['error']}")
        shape = (record.model.sampling.num_frames, *record.model.sampling.frame_size)
        return Segments.from_bytes(row["masks"], shape) if row.get("masks") else None

    def report(
        self, out: str | os.PathLike[str] | None = None, *, examples: int = 20, examples_for: Sequence[str] = ()
    ) -> str:
        """Write the HTML report to `out`, or else into the run, and say where."""
        from wherewhen_audit.reports.html.pages import save_page

        page = self._page(examples, [examples_for] if isinstance(examples_for, str) else examples_for)
        return save_page(page, self, None if out is None else Path(out).expanduser())

    def require_whole(self, allowed_missing_share: float) -> None:
        """For a gate that has found nothing."""
        gates.require_whole(self, allowed_missing_share, self._change)
        gates.require_classes_kept(self)

    def why(
        self,
        clip_id: str,
        model: Any = None,
        data: Any = None,
        *,
        masks: bool | None = None,
        root: str | None = None,
        device: str | None = None,
    ) -> "ClipAnswers":
        """The clip's answer intact, frozen, reversed, by its actor and its scene alone, and without each proven cue.

        It is a DataFrame that displays with pictures, and that `.save("why.html")` writes as a page. `masks` says
        whether to make the mask pair; by default, it does as the run does. `model` and `data` are needed where they
        were Python objects and the run was opened since. `root` is where the videos are, if they have moved.
        """
        from wherewhen_audit.pipeline.inputs.inputs import Live
        from wherewhen_audit.pipeline.repair.why import answer_why

        held, is_spec = self.live or Live(), isinstance(model, str | os.PathLike)
        live = Live(None if is_spec else held.model if model is None else model, held.dataset if data is None else data)
        changes = {"model": os.fspath(model) if is_spec else None, "device": device}
        return answer_why(self, clip_id, live, masks, root, {name: one for name, one in changes.items() if one})

    def monitor(self, data: Any = None, cues: Sequence[str] | None = None, **options: Any) -> "Monitor":
        """A function of any later model that gives the proven cues' effects on a fixed set of edited clips.

        `data` is as for `audit`, and by default the run's own. `cues` chooses among them, as for `augmented`. `options`
        say how the data are read and the model is fed, where that is not as in the audit.
        """
        from wherewhen_audit.pipeline.monitor.monitor import Monitor
        from wherewhen_audit.pipeline.repair.footage import audited_dataset

        if self.live and (data is None or data is self.live.dataset):
            data = audited_dataset(self, self.live.dataset)
        return Monitor(self, data, cues, options)

    def try_cues_of(self, other: "Run") -> None:
        """Adds that run's proven cues to this one, as `cues_from` does."""
        from wherewhen_audit.pipeline.repair.audit_again import try_cues

        try_cues(self, self.live, other)
        self.refresh()

    def augmented(
        self,
        training_set: Any,
        cues: Sequence[str] | None = None,
        *,
        strength: float | None = None,
        cache: str | os.PathLike[str] | None = None,
        **form: Any,
    ) -> "AugmentedDataset":
        """A Dataset of the same items, with the proven cues scrambled. Backgrounds come from its own clips.

        `cues` chooses among them, by `cue_id`, kind or class. `strength` is the share of the clips that are edited.
        By default 0.3 of them get another background, and any may get the milder edits. Each clip is segmented once,
        into the folder `cache`. `form` may give `layout`, `mean`, `std`, `channels` and `item_keys`, if they are not
        the audit's.
        """
        from wherewhen_audit.pipeline.repair.augmented import AugmentedDataset

        has_nouns = len(self.record.model.class_names) > 1 and cues is None
        found = self._cues_to_scramble(cues, "a swap would make the noun wrong, so name it in cues=" * has_nouns)
        return AugmentedDataset(self, training_set, found, strength, None if cache is None else Path(cache), form)

    def augmentation(self, cues: Sequence[str] | None = None, strength: float | None = None) -> "Augmentation":
        """A function of clips (B, 3, T, H, W) in [0, 1] that adds and removes the proven cues, with no segmenter.

        `cues` and `strength` are as for `augmented`, but by default half of the clips get another background.
        Its `save(file)` is for `wa.load_augmentation`. It takes BGR if the audit was given `channels="bgr"`.
        """
        from wherewhen_audit.cues.augmentation import Augmentation

        found = self._cues_to_scramble(cues, "motion does not tell an object from the hands")
        is_bgr = any(one.options.get("channels") == "bgr" for one in self.record.invocations[-1:])
        return Augmentation({one.cue_id: one.cue for one in found}, strength, is_bgr=is_bgr)

    def sample_weights(self, data: Any = None, *, cues: Sequence[str] | None = None, **options: Any) -> pd.DataFrame:
        """For each training clip, which proven cues it has, and a weight that balances them across the classes.

        `data` and `options` name the training split as for `audit`. By default it is the run's dataset, split `train`.
        """
        from wherewhen_audit.pipeline.repair.weights import sample_weights

        table, notes = sample_weights(self, data, cues, options)
        for note in notes:
            warnings.warn(note, stacklevel=2)
        return table

    def challenge(
        self,
        out: str | os.PathLike[str],
        data: Any = None,
        *,
        cues: Sequence[str] | None = None,
        root: str | None = None,
    ) -> pd.DataFrame:
        """Write each clip intact, without its cue and with other classes', as videos in `out`. Gives their manifest.

        `data` is the torch Dataset, if the run was made from one. `root` is where the videos are, if they have moved.
        """
        from wherewhen_audit.pipeline.repair.challenge import write_challenge

        return write_challenge(self, Path(out).expanduser(), data, cues, root)

    def _cues_to_scramble(self, chosen: Sequence[str] | None, why_no_objects: str) -> list["StoredCue"]:
        from wherewhen_audit.reports.stored_cues import stored_cues

        found, notes = stored_cues(self, chosen)
        objects = [one for one in found if one.cue.kind.swaps == "object" and why_no_objects]
        cues = [one for one in found if one not in objects]
        for note in (*notes, *(f"{one.cue_id} is left out: {why_no_objects}." for one in objects)):
            warnings.warn(note if cues else f"{note} The augmentation changes nothing.", stacklevel=3)
        return cues

    def _change(self, name: str, root: str | None, annotations: str | None, split: str | None) -> str | None:
        from wherewhen_audit.datasets.readers.assembly import AllAbsentError
        from wherewhen_audit.pipeline.inputs.changed_videos import changed_video
        from wherewhen_audit.pipeline.inputs.moves import with_earlier_ids

        try:
            now = self._read_dataset(name, root, annotations, split)
        except AllAbsentError as error:
            is_same = self.record.kind == "scan" or error.annotations_sha256 == self.record.dataset.annotations_sha256
            return None if is_same else _OTHER_CLIPS
        renamed = with_earlier_ids(now, self.folder)
        clips = {clip.clip_id: clip for clip in renamed.clips}
        is_dealt_anew = any(  # which the hash does not cover
            row["clip_id"] not in clips or clips[row["clip_id"]].metadata.get("split") != row["split"]
            for row in self.rows("select clip_id, metadata['split'] as split from stored_plan")
            if self.record.kind == "scan"
        )
        is_unread = set(now.unread_splits) - set(self.record.dataset.unread_splits)
        if is_dealt_anew or is_unread or now.annotations_sha256 != self.record.dataset.annotations_sha256:
            return _OTHER_CLIPS
        if (then := self.record.dataset.present_clips) is not None:
            scored = clips_done(self.folder, self.record, "screen")
            if len(now.clips) - len(renamed.absent_clip_ids - scored) > then:
                return "more clips are on disk, which --where may now choose"
        return changed_video(self.folder, self.record, clips)

    def _read_dataset(self, name: str, root: str | None, annotations: str | None, split: str | None) -> ClipSet:
        from wherewhen_audit.datasets.readers.registry import read_dataset

        return read_dataset(name, root, annotations, split)

    def _page(self, examples: int, examples_for: Sequence[str]) -> str:
        from wherewhen_audit.reports.html.document import build_report

        return build_report(self, examples=examples, examples_for=examples_for).html

    def _repr_html_(self) -> str:
        from wherewhen_audit.reports.html.document import findings_html

        return findings_html(self)
