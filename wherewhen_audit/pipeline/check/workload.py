"""How much work a run will have, going by its plan. Trials depend on the model's answers, so theirs is a guess."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from wherewhen_audit.cues.rounds import MOST_DRAWS
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.pipeline.inputs.plan import masks_expected
from wherewhen_audit.pipeline.steps.cue_sample import Sample, class_samples, clip_ids_in
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.cue_records import FIRST_CUE_CLIPS
from wherewhen_audit.schemas.model_card import ModelCard, leading_head

# From one audit of real footage, which benchmarks/README.md names.
_EDITS_A_CLIP = 3.4  # of the first round: the cues that are no swaps, their controls, and their later rounds
_BUDGET_SPENT = 0.85  # by a background or an object, which is seldom settled early


@dataclass(frozen=True)
class Workload:
    clips: int
    masks: int
    classes: int = 0  # whose cues are tested
    proposing_clips: int = 0
    segmented_clips: int = 0
    edits: int = 0  # trials that are no swaps
    swaps: Mapping[str, int] = field(default_factory=dict)  # by part


def tested_samples(config: RunConfig, card: ModelCard, plan: Sequence[Clip]) -> list[Sample]:
    return [] if config.skip_cues else list(class_samples(plan, card.class_names, card.multi_label_heads))


def workload_of(
    config: RunConfig,
    card: ModelCard,
    plan: Sequence[Clip],
    samples: Sequence[Sample],
    parted: Mapping[str, float],
    mask_clip_ids: Collection[str] = (),
) -> Workload:
    """`parted` has the share of the clips in which the segmenter finds each part."""
    head, per_class = leading_head(card.class_counts), config.masks_per_class
    if per_class != "all" and not any(head in clip.labels for clip in plan):
        per_class *= card.class_counts[head]  # they go by their predictions, which may be of any class
    masks, most = masks_expected(plan, head, per_class, mask_clip_ids), config.cue_clips
    if not samples:
        return Workload(len(plan), masks, segmented_clips=masks)
    first_round = sum(_clips(sample, min(most, FIRST_CUE_CLIPS)) for sample in samples)
    open_ended = _BUDGET_SPENT * sum(_clips(sample, most, MOST_DRAWS) for sample in samples)
    swaps = {
        part: round(2 * min(1, 1.5 * share) * (first_round if part == "actor" else open_ended))
        for part, share in parted.items()
    }
    met = {clip.clip_id for sample in samples for clip in (*sample.all_own[:most], *sample.all_others[:most])}
    edits = round(_EDITS_A_CLIP * first_round)
    return Workload(len(plan), masks, len(samples), len(clip_ids_in(samples)), max(len(met), masks), edits, swaps)


def _clips(sample: Sample, most: int, draws: int = 1) -> int:
    """In both directions."""
    return sum(min(most, draws * len(side)) for side in (sample.all_own, sample.all_others))
