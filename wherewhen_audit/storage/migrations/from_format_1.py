"""From format 1 (release 4ecd8ae) to format 2. The files stay as they are: format 1 only lacks some of their fields."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from wherewhen_audit.schemas.model_card import ModelCard
from wherewhen_audit.storage.migrations.migration import Migration

CAVEAT = (
    "This run was begun by a release that read a sigmoid as logits, took every output for a head, and did not follow a "
    "model's stated squash, dense sampling, BGR or std. If you have changed nothing, its scores rest on that wrong "
    "preprocessing, and it must be made again."
)
_FED_RGB = (
    "This model was trained on BGR frames, and the release that made this run gave it RGB. Its scores rest on that "
    "wrong preprocessing, so the run must be made again, with another --out."
)

# What that release did, and did not record.
_SCREENING = {"revision": 1, "probes": ["intact", "reversed", "still", "shuffled", "blurred_still"]}
_MEASURES = {
    "revision": 1,
    "grid_cells": 28,
    "curve_areas": [0.0, 0.025, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0],
    "fidelity_area": 0.1,
    "fidelity_frame_share": 0.25,
}
_SEARCH = {
    "baselines": [],
    "adam_epsilon": 1e-8,
    "starting_logit": 0.0,
    "starting_frame_logit": 0.5,
    "time_smoothing": 0.0,
    "slope_softness": 0.0,
    "region": None,
}


def migrate(run: Migration) -> None:
    model = run.record["model"]
    model["began_in_format_1"] = True
    if model["family"] == "hf-timesformer" and "ssv2" in (model["trained_on"] or ()):
        run.record["notes"].append(_FED_RGB)


def full_settings(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 2 kept these as it found them, and went on making masks with them."""
    if "method" not in stored:
        return _SCREENING | stored if "still_positions" in stored else stored
    nested = {name: _SEARCH | inner for name, inner in stored.items() if isinstance(inner, dict)}
    return stored if "baselines" in stored else _MEASURES | _SEARCH | stored | nested


def completed_card(stored: ModelCard, now: ModelCard, code_hashed: Sequence[str]) -> ModelCard:
    """Format 1 does not say how the model was fed and read. That is taken to agree, which its scores must show."""
    if stored.form is not None:
        return stored
    is_same = code_hashed and stored.weights_sha256 == users_model_sha256(code_hashed[0], code_hashed[1:])
    return replace(stored, form=now.form, weights_sha256=(now if is_same else stored).weights_sha256)


def users_model_sha256(attributes_sha256: str, code: Sequence[str]) -> str:
    """The hash that format 1 has of a user's model, from the parts of today's."""
    return hashlib.sha256("\0".join([attributes_sha256, *code]).encode()).hexdigest()
