import numpy as np
import pytest
import torch

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.demo.network import demo_model
from wherewhen_audit.demo.render import render
from wherewhen_audit.method.freeze import freeze_frames
from wherewhen_audit.method.perturb import blur, perturb
from wherewhen_audit.models.loading import load_model
from wherewhen_audit.pipeline.engine.host import Host
from wherewhen_audit.pipeline.engine.work import Call
from wherewhen_audit.pipeline.steps.explain import Explain
from wherewhen_audit.pipeline.steps.step import Item, Setup
from wherewhen_audit.schemas.mask_codec import decode_appearance


def explain_rows(tmp_path, body, frames):
    source = tmp_path / "model.py"
    source.write_text(f"import torch\nfrom wherewhen_audit.demo.network import demo_model\ndef make():\n{body}\n")
    setup = Setup.of(Explain(), Explain().method_settings("fast", seed=0))
    call = Call(setup, [Item(Clip(str(number), "", ""), None) for number in range(len(frames))], [])
    return Host(load_model(f"{source}:make"), torch.device("cpu")).compute(call, frames)


@torch.no_grad()
def test_decoded_masks_give_the_stored_prediction_and_curves_with_the_plain_model(tmp_path, scenes, video):
    [row] = explain_rows(tmp_path, "    return demo_model()", render(scenes[8:9]))
    clip, model, targets = video[8:9], demo_model(), {target["head"]: target for target in row["targets"]}
    appearance, motion = torch.from_numpy(decode_appearance(row, (48, 48)))[None], torch.tensor([row["motion_mask"]])

    def probability(head, edited):
        return model(edited)[head].softmax(1)[0, targets[head]["class_index"]].item()

    for head, target in targets.items():
        masked = probability(head, perturb(clip, appearance, motion))
        assert masked == pytest.approx(target["masked_probability"], abs=1e-4)

    order = appearance.flatten().argsort(descending=True).argsort().view_as(appearance)
    areas = row["appearance_curve_areas"]
    deleted = [probability("noun", torch.where(order < area * order.numel(), blur(clip), clip)) for area in areas]
    assert deleted == pytest.approx(row["appearance_deletion_curve"], abs=0.02)  # ties may fall otherwise
    assert np.trapezoid(deleted, areas) == pytest.approx(row["appearance_deletion_auc"], abs=0.005)

    places = motion.argsort(descending=True).argsort()
    frozen = [probability("verb", freeze_frames(clip, (places >= count).float())) for count in range(8)]
    assert frozen == pytest.approx(row["motion_deletion_curve"], abs=1e-4)
    assert np.trapezoid(frozen) / 7 == pytest.approx(row["motion_deletion_auc"], abs=1e-4)


def test_a_non_finite_gradient_fails_its_clip_alone(tmp_path, scenes):
    body = """\
    class NoGradientOnBlack(torch.nn.Module):
        num_frames, resize, input_size, network = 8, 48, 48, demo_model()

        def forward(self, clips):
            return self.network(clips + 0 * clips.sum((1, 2, 3, 4), keepdim=True).sqrt())

    return NoGradientOnBlack()"""
    frames = render(scenes[:3])
    frames[1] = 0
    rows = explain_rows(tmp_path, body, frames)
    assert [row.get("error_kind") for row in rows] == [None, "non_finite", None]
