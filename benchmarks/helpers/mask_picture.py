"""Several methods' appearance masks on the same frames."""

from pathlib import Path

from matplotlib.figure import Figure
from torch import Tensor

from wherewhen_audit.method.masks.problem import MaskPair


def draw_side_by_side(video: Tensor, masks: dict[str, MaskPair], path: Path) -> None:
    """A column per clip, showing the top two frames of the first method. Pixels outside a mask are dimmed."""
    figure = Figure(figsize=(2 * len(video), 4 * len(masks)), layout="constrained")
    axes = figure.subplots(2 * len(masks), len(video), squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    frames = next(iter(masks.values())).motion[: len(video)].topk(2).indices.sort().values.tolist()
    for place, (name, pair) in enumerate(masks.items()):
        for clip, shown in enumerate(frames):
            for turn, frame in enumerate(shown):
                cell, mask = axes[turn * len(masks) + place, clip], pair.appearance[clip, frame]
                image = (video[clip, :, frame] / video[clip].max()) ** 0.6
                cell.imshow((image * (0.35 + 0.65 * mask)).permute(1, 2, 0))
                cell.contour(mask, levels=[0.5], colors="orange", linewidths=1)
                cell.set_ylabel(f"{name}, frame {frame}")
    figure.savefig(path, dpi=90)
