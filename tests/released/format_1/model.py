import torch


class Patches(torch.nn.Module):
    """Knows `red` and `green` by their colour, and `fading` by the change in its blue."""

    num_frames, resize, input_size = 4, 16, 16
    class_names = ("red", "green", "fading")

    def __init__(self):
        super().__init__()
        self.register_buffer("gains", torch.tensor([20.0, 20.0, 30.0]))

    def forward(self, video):
        red, green, blue = video.mean((3, 4)).unbind(1)
        scores = [(red - green).mean(1), (green - red).mean(1), blue[:, 0] - blue[:, -1]]
        return torch.stack(scores, 1) * self.gains


def build():
    return Patches()
