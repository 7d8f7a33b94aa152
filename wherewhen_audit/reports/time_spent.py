"""Where a command's time went, in words."""

from collections.abc import Mapping

from wherewhen_audit.schemas.run_record import TORCH_DATASET, Invocation
from wherewhen_audit.text import counted, duration

_LEAST_WAIT_SECONDS = 5
_STARVED_SHARE = 0.25  # of the model's time
_MENTIONED_SHARE = 0.02


def time_spent(command: Invocation) -> str:
    elapsed, seconds = command.seconds["elapsed"], command.seconds
    steps = {title.lower(): own for title, own in command.step_seconds.items() if own >= _MENTIONED_SHARE * elapsed}
    parts = [f"{title} {duration(own)}" for title, own in (steps | {"the rest": elapsed - sum(steps.values())}).items()]
    again = f"{command.clips_decoded_again:,} of them more than once" if command.clips_decoded_again else "each once"
    return (
        f"The steps took {duration(elapsed)}: {', '.join(parts)}. The model worked for "
        f"{duration(seconds.get('model', 0))}, and waited {duration(seconds.get('waiting', 0))} for clips."
        + f" It read {counted(command.clips_decoded, 'clip')}, {again}."
        * bool(command.clips_decoded)
    )


def slow_reading(seconds: Mapping[str, float], dataset_name: str) -> str | None:
    """Advice, if the model has waited much, and mostly for clips to be read."""
    waiting, model, decoding = (seconds.get(name, 0) for name in ("waiting", "model", "decoding"))
    if waiting < max(_LEAST_WAIT_SECONDS, _STARVED_SHARE * (waiting + model)) or decoding < waiting / 2:
        return None
    remedy = "a Dataset that does less for each item" if dataset_name == TORCH_DATASET else "smaller videos"
    return (
        f"Reading the clips is the bottleneck: the model has waited for {waiting / (waiting + model):.0%} of its time. "
        f"More cores, a faster disk or {remedy} would help."
    )
