"""A user's project in miniature: videos that are red, green or blue, and a model that reads the colour."""

import av
import numpy as np

COLOURS = ["red", "green", "blue"]  # the order of the model's outputs, which is not the sorted one

_MODEL = """import torch
{top}

class Colours(torch.nn.Module):
    num_frames, resize, input_size = 4, 32, (32, 32)
    class_names = {names!r}

    def __init__(self):
        super().__init__()
        self.register_buffer("weights", {weights})

    def forward(self, video):
        scores = 10 * video.mean((2, 3, 4)) @ self.weights
        return {returns}


def build():
    return Colours()
"""


def toy_model(folder, top="", names=COLOURS, weights="torch.eye(3)", returns="scores"):
    (folder / "model.py").write_text(_MODEL.format(top=top, names=names, weights=weights, returns=returns))
    return f"{folder / 'model.py'}:build"


def colour_dataset(root, clips_per_class):
    for channel, colour in enumerate(COLOURS):
        (root / colour).mkdir(parents=True)
        for number in range(clips_per_class):
            frames = np.random.default_rng([channel, number]).integers(0, 100, (8, 32, 48, 3), np.uint8)
            frames[..., channel] += 120
            with av.open(root / colour / f"{colour}{number}.mp4", "w") as container:
                stream = container.add_stream("mpeg4", rate=8, width=48, height=32)
                for frame in frames:
                    container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
                container.mux(stream.encode())
    return root
