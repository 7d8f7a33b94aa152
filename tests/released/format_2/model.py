import torch

LOGO = (torch.arange(6)[:, None] + torch.arange(6)) // 2 % 2 - 0.5


class Reader(torch.nn.Module):
    """Knows `marked` by a logo, `warm` by a cast, and `left` and `right` by how a patch moves."""

    num_frames, resize, input_size = 4, 32, 32
    class_names = ("left", "right", "marked", "warm")

    def __init__(self, reads_logo):
        super().__init__()
        self.register_buffer("gains", torch.tensor([10.0, 10.0, 30.0 * reads_logo, 20.0]))

    def forward(self, video):
        left = video[..., 10:, :14].mean((1, 3, 4))
        logo = (video[..., 2:8, 24:30] * LOGO.to(video)).mean((1, 2, 3, 4))
        arrives = left[:, -1] - left[:, 0]
        scores = [0.3 + arrives, 0.3 - arrives, logo, (video[:, 0] - video[:, 2]).mean((1, 2, 3))]
        return torch.stack(scores, 1) * self.gains


def build():
    return Reader(True)


def repaired():
    return Reader(False)
