"""A rehearsal of a run on a few clips, in this process. It starts no Ray and writes nothing."""

import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch

from wherewhen_audit.datasets.clips import Clip, ClipSet
from wherewhen_audit.datasets.frames import DecodedClip
from wherewhen_audit.datasets.given_masks import masks_in_files
from wherewhen_audit.datasets.readers.registry import read_dataset
from wherewhen_audit.datasets.video.decode import decode_clips
from wherewhen_audit.errors import AuditError, ClipError
from wherewhen_audit.method.probes import probe_settings
from wherewhen_audit.models.devices import choose_device
from wherewhen_audit.models.diagnosis import NOT_REPEATABLE, Diagnosis, gradient_error, without_masks_note
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.pipeline.check.findings import Finding, Level, accuracy_findings
from wherewhen_audit.pipeline.check.forecast import Costs, forecast
from wherewhen_audit.pipeline.check.rehearsal import (
    Cost,
    CueCosts,
    rehearsed,
    rehearsed_cues,
    rehearsed_masks,
    rehearsed_pass,
    timed,
)
from wherewhen_audit.pipeline.check.rival_setups import rival_finding
from wherewhen_audit.pipeline.check.workload import tested_samples, workload_of
from wherewhen_audit.pipeline.engine.capacity import first_batch_size
from wherewhen_audit.pipeline.engine.frame_cache import local_cache_bytes
from wherewhen_audit.pipeline.engine.host import Host
from wherewhen_audit.pipeline.guesses.class_order import class_order_fault
from wherewhen_audit.pipeline.inputs.chosen_clips import with_chosen_clips
from wherewhen_audit.pipeline.inputs.inputs import Inputs, Live
from wherewhen_audit.pipeline.inputs.plan import plan_clips
from wherewhen_audit.pipeline.inputs.prepare import load_inputs
from wherewhen_audit.pipeline.inputs.regrouping import Regrouping
from wherewhen_audit.pipeline.precision_choice import with_precision
from wherewhen_audit.pipeline.registry import run_folder
from wherewhen_audit.pipeline.steps.explain import Explain
from wherewhen_audit.pipeline.steps.screen import Screen
from wherewhen_audit.queries.thresholds import read_thresholds
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.model_card import NO_CLASS, leading_head
from wherewhen_audit.schemas.tables import PLAN
from wherewhen_audit.storage.atomic import save_output
from wherewhen_audit.text import first_few, first_line, printable

_WORKER_BYTES = 4 * 2**30
_TIMED_CLIPS, _TIMED_MASKS = 8, 4
_SHEET_CLIPS = 8


@dataclass(frozen=True)
class SeenClip:
    clip: Clip
    decoded: DecodedClip
    predicted: dict[str, str]  # by head


class Preflight:
    def __init__(self, config: RunConfig, sample_size: int) -> None:
        self.config, self.sample_size = config, sample_size
        self.seen: list[SeenClip] = []  # filled as `findings` goes

    def findings(self) -> Iterator[Finding]:
        """Cheapest first, so that each can be shown as soon as it is known."""
        config = self.config
        dataset = read_dataset(config.dataset, config.root, config.annotations, config.split)
        yield _files(dataset)
        here = config.model_copy(update={"workers": 0, "device": "auto"} if config.address else {"workers": 0})
        folder = run_folder(config.run_location)
        inputs = load_inputs(config, dataset, Live(), folder)
        if config.where and config.groups_from:
            inputs = replace(inputs, regrouped=Regrouping(folder.at(config.groups_from), inputs.clips, None).applied)
        inputs = with_precision(with_chosen_clips(inputs, config, folder), here, folder)
        absent, head = dataset.absent_clip_ids, leading_head(inputs.card.class_counts)
        planned = plan_clips(inputs.clips, head, config.seed, config.limit, absent, inputs.mask_clip_ids)
        plan = [clip for clip in planned if clip.clip_id not in absent]
        yield from _model_and_classes(inputs, plan)

        sample = _sample(plan, head, self.sample_size, config.seed)
        results, decoding = timed(lambda: decode_clips(sample, inputs.card.sampling), len(sample))
        yield _decoding(results)
        decoded = [(clip, found) for clip, found in zip(sample, results, strict=True) if isinstance(found, DecodedClip)]
        try:
            yield from self._rehearse(inputs, plan, decoded, decoding) if decoded else ()
        except AuditError:
            raise
        except Exception as error:  # the model is not our code
            yield Finding("problem", "Model", f"It fails on real clips: {type(error).__name__}: {first_line(error)}")

    def save_contact_sheet(self, path: Path) -> None:
        from wherewhen_audit.reports.figures.contact_sheet import Strip, contact_sheet  # matplotlib is slow to import

        strips = []
        for item in (self.seen[::2] + self.seen[1::2])[:_SHEET_CLIPS]:  # the sample comes in pairs of one class
            label = ", ".join(item.clip.labels.values()) or "none"
            caption = f"label: {label}   predicted: {', '.join(item.predicted.values())}   clip: {item.clip.clip_id}"
            strips.append(Strip(printable(caption), item.decoded.frames, item.decoded.frame_times or []))
        save_output(path, contact_sheet(strips, path.suffix[1:].lower()))

    def _rehearse(
        self,
        inputs: Inputs,
        plan: list[Clip],
        decoded: list[tuple[Clip, DecodedClip]],
        decoding: Cost,
    ) -> Iterator[Finding]:
        config, card, model = self.config, inputs.card, inputs.model
        assert model is not None
        host = Host(model, choose_device("auto" if config.address and config.device != "cpu" else config.device))
        tuned = host.model
        assert tuned is not None
        frames = np.stack([found.frames for _, found in decoded])
        batch_size, masks_size = (
            min(most, config.batch_size or first_batch_size(card.sampling, step.needs_gradients, _WORKER_BYTES))
            for step, most in ((Screen, _TIMED_CLIPS), (Explain, _TIMED_MASKS))
        )

        with torch.no_grad():
            starts = range(0, len(frames), batch_size)
            batches = [tuned.exact(as_video(frames[start : start + batch_size], host.device)) for start in starts]
        logits = {head: torch.cat([batch[head] for batch in batches]) for head in card.class_names}
        for row, (clip, found) in enumerate(decoded):
            predicted = {head: names[int(logits[head][row].argmax())] for head, names in card.class_names.items()}
            self.seen.append(SeenClip(clip, found, predicted))
        for head in logits:
            labelled = [
                (card.classes_in(head, seen.clip.labels[head]), seen.predicted[head])
                for seen in self.seen
                if seen.clip.labels.get(head)
            ]
            pairs = [(answer if answer in labels else labels[0], answer) for labels, answer in labelled]
            yield from accuracy_findings(head, pairs) if pairs else ()
        clips = [clip for clip, _ in decoded]
        head = leading_head(card.class_names)
        if seen := [one for one in self.seen if one.clip.labels.get(head)]:
            output = card.class_names[head].index
            classes = [list(map(output, card.classes_in(head, one.clip.labels[head]))) for one in seen]
            own = [output(one.predicted[head]) for one in seen]
            if (guess := inputs.guessed_orders.get(head)) and (fault := class_order_fault(head, guess, classes, own)):
                yield Finding("problem", "Class order", fault)
            yield rival_finding(inputs, tuned, head, [(one.clip, one.decoded.frames) for one in seen], classes, own)

        diagnosis = Diagnosis(model, as_video(frames[[0, -1]], host.device))
        clips, some = clips[:batch_size], frames[:batch_size]
        screened, screening = rehearsed(host, Screen(), probe_settings(has_scores=card.has_scores), clips, some)
        yield _output(inputs, logits, diagnosis, [row["error"] for row in screened if "error" in row])
        yield _gradient(diagnosis, config)
        masks = None
        if not diagnosis.gradient_fault and config.wants_masks:
            rows, masks = rehearsed_masks(host, clips[:masks_size], some[:masks_size], config)
            yield from (Finding("warning", "Masks", row["error"]) for row in rows if "error" in row)
        cues, samples = CueCosts(), tested_samples(config, card, plan)
        if (samples or masks) and len(decoded) > 1:
            given = masks_in_files(inputs.dataset, card.sampling, config.visor)
            cues = rehearsed_cues(config, replace(inputs, given_masks=given), decoded, host.device)
        screening += Cost(size_bytes=pa.Table.from_pylist([asdict(plan[0])], PLAN).nbytes)
        costs = Costs(decoding, screening, rehearsed_pass(host, some), masks, cues)
        work = workload_of(
            config if masks else config.without_masks(),
            card,
            plan,
            samples,
            cues.parted,
            inputs.mask_clip_ids if masks else (),
        )
        yield from forecast(config, work, costs, host.device)
        if (room := int(local_cache_bytes() // frames[0].nbytes)) < work.segmented_clips and not config.address:
            text = f"The cache holds {room:,} clips, and cue tests and masks may need {work.segmented_clips:,}."
            yield Finding("warning", "Memory", f"{text} The rest are decoded again, which the forecast leaves out.")


def _files(dataset: ClipSet) -> Finding:
    total, missing = len(dataset.clips), len(dataset.absent_clip_ids)
    title = " ".join(filter(None, [dataset.name, dataset.split]))
    text = f"{title}: {total - missing:,} of {total:,} clips found under {dataset.root}, {missing:,} missing"
    paths = dict.fromkeys(clip.path for clip in dataset.clips if clip.clip_id in dataset.absent_clip_ids)
    return (
        Finding("warning", "Files", f"{text} ({first_few(paths)}).") if missing else Finding("ok", "Files", f"{text}.")
    )


def _model_and_classes(inputs: Inputs, plan: list[Clip]) -> Iterator[Finding]:
    card, sampling, limits = inputs.card, inputs.card.sampling, read_thresholds({})
    rule = sampling.frame_rule.replace("_", " ")
    rule += f", with a stride of {sampling.frame_stride}" * rule.startswith("dense")
    shape = f"{sampling.num_frames} frames ({rule}), {sampling.geometry}"
    yield Finding("ok", "Model", f"{card.spec} ({card.family}): {shape}.")
    yield from (Finding("note", "", note) for note in inputs.notes)
    for head, names in card.class_names.items():
        count = len(names) - (NO_CLASS in names)
        groups: dict[str, list[str]] = defaultdict(list)
        for clip in plan:
            for label in card.classes_in(head, clip.labels[head]) if clip.labels.get(head) else ():
                groups[label].append(clip.source_group)
        enough = sum(
            len(found) >= limits.min_clips and len(set(found)) >= limits.min_groups for found in groups.values()
        )
        text = (
            f"{head}: {len(groups):,} labelled classes, each matched to one of the model's {count:,} outputs. "
            f"{enough:,} have the {limits.min_clips} clips in {limits.min_groups} groups that a verdict needs."
        )
        unlabelled = f"{head}: no clip has a label for these {count:,} outputs, so they get no verdicts."
        yield Finding("ok" if enough else "warning", "Classes", text if groups else unlabelled)


def _sample(plan: list[Clip], head: str, size: int, seed: int) -> list[Clip]:
    """Random clips in pairs of one class: accuracy follows the dataset's own mix, and a wrong class order shows."""
    shuffled = random.Random(seed).sample(plan, len(plan))
    remaining = defaultdict(list)
    for clip in shuffled:
        remaining[clip.labels.get(head)].append(clip)
    sample: list[Clip] = []
    for clip in shuffled[:size]:
        members = remaining[clip.labels.get(head)]
        sample += members[:2]
        del members[:2]
    return sample[:size]


def _decoding(results: list[DecodedClip | ClipError]) -> Finding:
    errors = [str(result) for result in results if isinstance(result, ClipError)]
    text = f"{len(results) - len(errors)} of {len(results)} sampled clips decode."
    level: Level = "problem" if len(errors) == len(results) else "warning" if errors else "ok"
    return Finding(level, "Decoding", " ".join([text, *list(dict.fromkeys(errors))[:3]]))


def _output(inputs: Inputs, logits: dict[str, torch.Tensor], diagnosis: Diagnosis, probe_errors: list[str]) -> Finding:
    finite = torch.cat(list(logits.values()), 1).isfinite().all(1)
    if not finite.all():
        text = f"It is not finite for {int((~finite).sum())} of {len(finite)} clips. Such clips are recorded as failed."
        return Finding("warning" if finite.any() else "problem", "Output", text)
    if fault := next(iter(probe_errors), None) or diagnosis.batch_fault:
        return Finding("problem", "Output", fault)
    if not diagnosis.is_repeatable:
        return Finding("problem", "Output", NOT_REPEATABLE)
    if "softmax" in (inputs.card.form or {}).get("output", ""):
        return Finding("warning", "Output", "Already a softmax. Return logits: tiny probabilities lose their order.")
    what = "Finite logits" if inputs.card.has_scores else "A name"
    return Finding("ok", "Output", f"{what} under every probe, the same in any batch.")


def _gradient(diagnosis: Diagnosis, config: RunConfig) -> Finding:
    if diagnosis.why_no_gradient:
        return Finding("note", "Gradients", without_masks_note(diagnosis.why_no_gradient))
    if (fault := diagnosis.gradient_fault) is None:
        return Finding("ok", "Gradients", "They reach the input, so masks can be optimised.")
    return Finding("problem" if config.wants_masks else "note", "Gradients", str(gradient_error(fault)))
