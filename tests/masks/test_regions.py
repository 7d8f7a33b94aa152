import numpy as np
import pytest
from PIL import Image

import wherewhen_audit as wa
from tests.masks.conftest import audited
from wherewhen_audit.datasets.video.resizing import crop_box, resize_and_crop
from wherewhen_audit.schemas.model_card import Sampling


def test_the_mean_mask_and_the_shares_point_at_the_planted_evidence(run):
    drain = run.mean_masks()["wash"]
    assert np.abs(np.subtract(np.unravel_index(drain.argmax(), drain.shape), 8)).max() <= 4
    shares = run.sql("from mask_shares_by_class where head = 'verb'").set_index(["class_name", "region"])
    for verb in ("open", "peel"):
        assert shares.share[verb, "object"] > 0.5 > 0.1 > shares.area[verb, "object"]
        assert shares.excess_low[verb, "object"] > 0.2
    assert shares.share["wash", "scene"] > 2 * shares.share["open", "scene"]


def test_each_share_is_the_masks_sum_on_the_true_pixels(project, run):
    shares = run.sql("from mask_shares").set_index(["clip_id", "region"])
    for number, truth in enumerate(np.load(project / "objects.npy")):
        masks = run.masks(clip_id := f"P01_11_{number}")
        shown, inside = masks.appearance[masks.keep], truth[masks.keep]
        share, area = shown[inside].sum() / shown.sum(), inside.mean()
        expected = [[0, 0], [share, area], [1 - share, 1 - area]]
        np.testing.assert_allclose(shares.loc[clip_id].loc[["actor", "object", "scene"]], expected, atol=1e-5)


def test_a_cell_knows_its_place_and_time_in_the_video(run):
    cells = run.sql("from mask_cells where clip_id = 'P01_11_3' order by frame, y, x")
    masks = run.masks(["P01_11_3"])
    np.testing.assert_allclose(cells.value, masks.cells.ravel(), atol=1e-6)
    np.testing.assert_allclose(cells[["source_x", "source_y"]], np.c_[0.25 + cells.x / 2, cells.y])
    frames = cells.groupby("frame").first()
    assert frames.kept.tolist() == masks.keep[0].tolist()
    assert frames.seconds.tolist() == run.rows("from clips where clip_id = 'P01_11_3'")[0]["frame_times"]


@pytest.mark.parametrize("size", [(1920, 1080), (240, 427), (64, 64)])
@pytest.mark.parametrize("fit", ["crop", "squash", "pad"])
@pytest.mark.parametrize("sizes", [{"resize": 256}, {"resize": 224, "resize_width": 300, "input_width": 280}])
def test_the_crop_leads_from_a_mark_in_the_input_to_its_place_in_the_video(size, fit, sizes):
    picture, sampling = Image.new("RGB", size), Sampling(8, input_size=224, fit=fit, **sizes)
    mark = np.round(np.array([0.35, 0.55, 0.45, 0.65]) * (size * 2)).astype(int)
    picture.paste("white", tuple(mark))
    seen, (left, top, right, bottom) = resize_and_crop(picture, sampling)[..., 0], crop_box(picture, sampling)
    x, y = (np.average((np.arange(len(one)) + 0.5) / len(one), weights=one) for one in (seen.sum(0), seen.sum(1)))
    centre = (mark[:2] + mark[2:]) / 2 / size
    assert [left + x * (right - left), top + y * (bottom - top)] == pytest.approx(centre, abs=0.002)


def test_the_least_frames_keep_the_prediction_and_floors_are_marked(run):
    masks = run.sql("from explanations join explanation_targets using (clip_id) where head = 'verb'")
    least = masks.groupby("label").frames_to_keep_prediction
    assert (least.median()["wash"], least.min()["open"]) == (1, 2)  # a still shows the drain, and no direction
    assert masks.kept_frames_at_floor.tolist() == (masks.kept_frames == 2).tolist()
    assert masks.visible_area_at_floor.tolist() == (masks.visible_area < 0.093).tolist()
    assert 0 < masks.visible_area_at_floor.mean() < 1
    for row in masks.itertuples():
        assert (row.motion_rank <= row.kept_frames).tolist() == row.keep.tolist()


def test_masks_of_other_settings_hide_the_shares_of_the_earlier_ones(project):
    first = audited(project, "reseeded", mask_clips=["P01_11_0"])
    assert len(first.sql("from mask_shares")) == 3
    second = audited(project, "reseeded", mask_clips=["P01_11_1"], seed=5)
    assert set(second.sql("from mask_shares").clip_id) == {"P01_11_1"}
    second.folder.write_record(second.record.model_copy(update={"current": second.record.current | {"segment": "new"}}))
    unmeasured = wa.open_run(second.folder.location)
    assert (unmeasured.rows("from mask_shares"), unmeasured.rows("from mask_coverage")[0]["unmeasured"]) == ([], 1)


def test_the_report_shows_each_class_and_what_is_left_out(run, project):
    page = (project / "runs/epic/report.html").read_text()
    assert page.count('alt="The mean mask of wash"') == 2
    assert page.count("What the mask lies on") == len(run.rows("from mask_coverage where measured > 0"))
