"""How often a run will call a function, which is said before it is first called, and how often it may."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache

from wherewhen_audit.datasets.clips import ClipSet
from wherewhen_audit.errors import AuditError
from wherewhen_audit.method.probes import probe_settings, variants
from wherewhen_audit.models.calls import Calls
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.storage.run_folder import RunFolder

_SET_UP_CALLS = 25
_CUE_CALLS_A_CLASS = (400, 600)  # benchmarks/README.md has the runs that these are from
_RIVAL_CALLS = 300


def call_budget(config: RunConfig, dataset: ClipSet, folder: RunFolder, say: Callable[[str], None]) -> Calls:
    earlier = 0
    with suppress(AuditError, OSError):  # a new run
        earlier = sum(one.calls for one in folder.read_record().invocations)

    @cache
    def announce() -> None:
        clips = min(len(dataset.clips) - len(dataset.absent_clip_ids), config.limit or len(dataset.clips))
        with_scores, with_names = (clips * len(variants(2, probe_settings(has_scores=one))) for one in (True, False))
        every = "all " * bool(config.where)  # which is applied once the model is loaded
        forecast = [
            f"The model is a function, and a call is its answer for one clip. Setting up takes up to {_SET_UP_CALLS} "
            f"calls, and screening {every}{clips:,} clips takes {with_scores:,}, or {with_names:,} if it gives only "
            "names.",
            *_cue_forecast(config, dataset) * (not config.skip_cues),
            f"If it makes mistakes, up to about {_RIVAL_CALLS} check how it is fed, and 3 explain each mistake.",
            *["If it has gradients, masks take many more."] * config.wants_masks,
            *[f"The run's earlier commands made {earlier:,} of them."] * bool(earlier),
        ]
        if config.max_calls is None:
            say(" ".join([*forecast, "--max-calls sets a budget."]))
        elif config.max_calls < (earlier or with_names * (not config.where)) + _SET_UP_CALLS:
            what, advice = ("go on", "Raise it") if earlier else ("screen them", "Raise it, or give --limit")
            remedy = f"--max-calls {config.max_calls:,} is too few to {what}. {advice}."
            raise AuditError(" ".join([*forecast, remedy]))
        else:
            say(" ".join([*forecast, f"The run stops at {config.max_calls:,}."]))

    return Calls(config.max_calls, earlier, announce)


def _cue_forecast(config: RunConfig, dataset: ClipSet) -> list[str]:
    names = dataset.class_names or config.class_names or {}
    by_head = names if isinstance(names, Mapping) else {"action": names}
    classes, (low, high) = sum(len(own) for head, own in by_head.items() if head != "noun"), _CUE_CALLS_A_CLASS
    in_all = f", so {classes * low:,} to {classes * high:,} for {classes:,}" * bool(classes)
    return [f"Cue tests go on until they are settled, which usually takes {low} to {high} a class{in_all}."]
