"""Trains the demo's classifier and saves its weights in the package: `python -m benchmarks.planted_demo_weights`."""

import io
from pathlib import Path

import av
import numpy as np
import torch

from testbed.planted_training import predict, train
from wherewhen_audit.demo import network as network_module
from wherewhen_audit.demo.render import render
from wherewhen_audit.demo.scenes import draw_scenes
from wherewhen_audit.demo.videos import write_video
from wherewhen_audit.demo.world import DEMO_WORLD


def compressed(frames: np.ndarray, crf: int) -> np.ndarray:
    file = io.BytesIO()
    write_video(file, frames, crf=crf)
    file.seek(0)
    with av.open(file) as container:
        return np.stack([frame.to_ndarray(format="rgb24", threads=1) for frame in container.decode(video=0)])


def main() -> None:
    torch.set_num_threads(1)
    scenes = draw_scenes(DEMO_WORLD, 250, seed=0, training=True)
    frames = render(scenes)
    for index in range(0, len(frames), 2):  # half stay clean, so that the model serves both kinds of clip
        frames[index] = compressed(frames[index], crf=10 + index % 15)
    network = train(DEMO_WORLD, scenes, frames, steps=600, seed=0)
    weights = {name: value.half().numpy() for name, value in network.state_dict().items()}
    np.savez_compressed(Path(network_module.__file__).with_name(network_module.WEIGHTS_FILE), **weights)

    held_out = draw_scenes(DEMO_WORLD, 20, seed=1)
    frames = np.stack([compressed(clip, crf=18) for clip in render(held_out)])
    for head in ("verb", "noun"):
        correct = predict(network_module.demo_model(), frames, head) == getattr(held_out, head)
        print(f"{head}: {correct.sum()} of {len(correct)} compressed, held-out clips correct")


if __name__ == "__main__":
    main()
