"""Which frames of a clip a model sees."""

from wherewhen_audit.schemas.model_card import Sampling

_REFERENCE_FPS = 30  # TimeSformer's rules are defined at this rate


def frame_positions(frame_count: float, frames_per_second: float, sampling: Sampling) -> list[float]:
    """Where each chosen frame lies in the clip, counted in frames: frame k covers the positions from k to k + 1.

    `frame_count` need not be whole, because a segment may start and stop between frames.
    """
    steps = range(sampling.num_frames)
    if sampling.frame_rule == "segment_centres":
        return [(step + 0.5) * frame_count / sampling.num_frames for step in steps]

    if sampling.frame_rule == "timesformer_segments":
        resampled_count = max(1, round(frame_count * _REFERENCE_FPS / frames_per_second))
        length = (resampled_count - 1) / sampling.num_frames
        chosen = [(round(length * step) + round(length * (step + 1))) // 2 for step in steps]
        return [(index + 0.5) * frame_count / resampled_count for index in chosen]

    stride = sampling.frame_stride or 1
    if sampling.frame_rule == "dense_from_start":
        span = sampling.num_frames * stride * frames_per_second / _REFERENCE_FPS
        chosen = [int(step * max(span - 1, 0) / max(sampling.num_frames - 1, 1)) for step in steps]
    else:
        first = max(0, (round(frame_count) - (sampling.num_frames - 1) * stride - 1) // 2)
        chosen = [first + step * stride for step in steps]
    return [min(index + 0.5, max(frame_count - 0.5, frame_count / 2)) for index in chosen]
