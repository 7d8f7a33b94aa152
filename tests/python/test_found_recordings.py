"""Where a dataset gives no groups, clips that are cuts of one recording count as one."""

import torch
from torch import nn

import wherewhen_audit as wa
from wherewhen_audit.method.scanning.recordings import first_of_recording, palettes


class Brightness(nn.Module):
    def forward(self, video):
        mean = video.mean((1, 2, 3, 4))
        return torch.stack([0.5 - mean, mean - 0.5], 1)


def room(seed):
    tint = torch.tensor([seed % 2, seed // 2 % 3 / 2, seed // 6]).view(3, 1, 1)
    walls = torch.rand(1, 3, 3, 3, generator=torch.Generator().manual_seed(seed))
    return 0.6 * tint + 0.4 * nn.functional.interpolate(walls, (16, 16))[0]


def items(room_of):
    torch.manual_seed(0)
    return [(0.96 * room(room_of(n))[:, None] + 0.04 * torch.rand(3, 4, 16, 16), n // 24) for n in range(48)]


def groups(data, out):
    run = wa.audit(Brightness(), data, out=out, masks_per_class=0, skip_cues=True, output="logits")
    found = run.rows("select list(clip_id::int order by clip_id::int) as ids from clips group by source_group")
    return sorted(row["ids"] for row in found), run


def test_the_cuts_of_each_recording_are_found_and_stay_so_on_a_resume(tmp_path):
    for _ in range(2):
        found, run = groups(items(lambda n: n // 4), tmp_path)
        assert found == [list(range(first, first + 4)) for first in range(0, 48, 4)]
        assert sum("48 clips are taken for 12 recordings" in note for note in run.record.notes) == 1


def test_a_room_that_a_whole_class_has_is_no_recording(tmp_path):
    assert len(groups(items(lambda n: n // 24), tmp_path)[0]) == 48


def test_a_room_that_many_of_its_clips_have_is_none_either(tmp_path):
    rooms = [0] * 13 + [1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 5] * 2 + [6, 6, 7, 7, 8, 8, 9, 9, 10, 10, 11, 11, 11]
    found = first_of_recording([palettes(video[None])[0] for video, _ in items(rooms.__getitem__)], ["one"] * 48)
    assert list(found[:17]) == [*range(13), 13, 13, 15, 15]


def test_groups_that_are_given_are_left_alone(tmp_path):
    given = [(*item, f"video {n}") for n, item in enumerate(items(lambda n: n // 4))]
    assert len(groups(given, tmp_path)[0]) == 48
