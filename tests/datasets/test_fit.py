import numpy as np
import pytest
from PIL import Image, ImageOps

from wherewhen_audit.datasets.video.resizing import resize_and_crop
from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.sampling import PartialSampling, settle_sampling

BILINEAR = Image.Resampling.BILINEAR
PICTURE = Image.fromarray(np.random.default_rng(0).integers(1, 256, (60, 120, 3), np.uint8))


def fitted(picture, **given):
    return resize_and_crop(picture, settle_sampling("model", PartialSampling(**given), PartialSampling())[0])


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"input_size": 32, "fit": "squash"}, PICTURE.resize((32, 32), BILINEAR)),
        ({"input_size": (24, 32), "fit": "squash"}, PICTURE.resize((32, 24), BILINEAR)),
        ({"resize": (40, 50), "input_size": 32}, PICTURE.resize((50, 40), BILINEAR).crop((9, 4, 41, 36))),
        ({"input_size": 32, "fit": "pad"}, ImageOps.pad(PICTURE, (32, 32), BILINEAR)),
        ({"input_size": (24, 32)}, PICTURE.resize((48, 24), BILINEAR).crop((8, 0, 40, 24))),
        ({"input_size": (32, 24)}, PICTURE.resize((64, 32), BILINEAR).crop((20, 0, 44, 32))),
    ],
)
def test_each_fit_equals_pillows(given, expected):
    np.testing.assert_allclose(fitted(PICTURE, **given), np.asarray(expected, int), atol=1)


def test_a_crop_needs_one_short_side():
    with pytest.raises(AuditError, match="--resize takes one number"):
        fitted(PICTURE, resize=(40, 50), input_size=32, fit="crop")
