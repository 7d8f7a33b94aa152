"""Published checkpoints by name. Each is cached under its publisher's file name, which carries its settings."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit


@dataclass(frozen=True)
class PublishedModel:
    url: str
    sha256_prefix: str | None = None

    @property
    def file_name(self) -> str:
        return urlsplit(self.url).path.rpartition("/")[2]


def _mit(dataset: str, depth: int, frames: int, ending: str) -> PublishedModel:
    name = f"TSM_{dataset}_RGB_resnet{depth}_shift8_blockres_avg_segment{frames}_{ending}.pth"
    return PublishedModel(f"https://hanlab18.mit.edu/projects/tsm/models/{name}")


def _mmaction2(dataset: str, frames: int, date: str, sha256_prefix: str) -> PublishedModel:
    name = f"tsm_imagenet-pretrained-r50_8xb16-1x1x{frames}-50e_{dataset}-rgb"
    folder = f"https://download.openmmlab.com/mmaction/v1.0/recognition/tsm/{name}"
    return PublishedModel(f"{folder}/{name}_{date}-{sha256_prefix}.pth", sha256_prefix)


def _timesformer(variant: str, share_id: str) -> PublishedModel:
    return PublishedModel(f"https://www.dropbox.com/s/{share_id}/TimeSformer_divST_{variant}.pyth?dl=1")


PUBLISHED = {
    "epic55-tsm": PublishedModel(
        "https://data.bris.ac.uk/datasets/2tw6gdvmfj3f12papdy24flvmo/"
        "TSM_arch=resnet50_modality=RGB_segments=8-cfc93918.pth.tar",
        "cfc93918",
    ),
    "epic100-tsm": PublishedModel("https://www.dropbox.com/s/5yxnzubch7b6niu/tsm_rgb.ckpt?dl=1"),
    "ssv2-tsm": _mit("somethingv2", 50, 8, "e45"),
    "ssv2-tsm-16f": _mit("somethingv2", 50, 16, "e45"),
    "ssv2-tsm-r101": _mit("somethingv2", 101, 8, "e45"),
    "ssv2-tsm-mmaction2": _mmaction2("sthv2", 8, "20230317", "be0fc26e"),
    "ssv2-tsm-mmaction2-16f": _mmaction2("sthv2", 16, "20230317", "ec6696ad"),
    "ssv2-timesformer": _timesformer("8_224_SSv2", "tybhuml57y24wpm"),
    "ssv2-timesformer-hr": _timesformer("16_448_SSv2", "9t68uzk8w2fpfnv"),
    "ssv2-timesformer-l": _timesformer("64_224_SSv2", "3f1rm2al8mhprwa"),
    "kinetics-tsm": _mit("kinetics", 50, 8, "e50"),
    "kinetics-tsm-16f": _mit("kinetics", 50, 16, "e50"),
    "kinetics-tsm-dense": _mit("kinetics", 50, 8, "e100_dense"),
    "kinetics-tsm-mmaction2": _mmaction2("kinetics400", 8, "20220831", "64d69186"),
    "kinetics-tsm-mmaction2-16f": _mmaction2("kinetics400", 16, "20220831", "042b1748"),
    "kinetics-timesformer": _timesformer("8x32_224_K400", "g5t24we9gl5yk88"),
    "kinetics-timesformer-hr": _timesformer("16x16_448_K400", "6f0x172lpqy3oxt"),
    "kinetics-timesformer-l": _timesformer("96x4_224_K400", "r1iuxahif3sgimo"),
    "kinetics600-timesformer": _timesformer("8x32_224_K600", "4h2qt41m2z3aqrb"),
}

_DATASET_BY_HEADS = {(125, 352): "epic55", (97, 300): "epic100"}
_DATASET_BY_FILE_NAME = {
    r"somethingv2|sthv2|ssv2": "ssv2",
    r"TSM_something_|sthv1": "ssv1",
    r"kinetics|_K[467]00": "kinetics",
}


def trained_on(file_name: str, class_counts: dict[str, int]) -> tuple[str, str] | None:
    """The dataset and split that a checkpoint's heads or its file name give away."""
    by_heads = _DATASET_BY_HEADS.get((class_counts.get("verb", 0), class_counts.get("noun", 0)))
    by_name = (name for pattern, name in _DATASET_BY_FILE_NAME.items() if re.search(pattern, file_name, re.IGNORECASE))
    # A fine-tuned file often keeps the name of the one that it started from, but not its number of classes.
    dataset = by_heads or (next(by_name, None) if class_counts.get("action") in (174, 400, 600, 700) else None)
    return (dataset, "train") if dataset else None
