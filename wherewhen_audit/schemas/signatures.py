"""A Dataset's item is known by a signature: a few means of its pixels, which unlike a hash outlast rounding."""

from collections.abc import Sequence

import numpy as np

SIGNATURE_CELLS = 3  # along each side. Their means come first
SIGNATURE_TOLERANCE = 1e-4


def same_signature(first: Sequence[float], second: Sequence[float]) -> bool:
    return len(first) == len(second) and bool(np.allclose(first, second, rtol=0, atol=SIGNATURE_TOLERANCE))


def mirrored_signature(signature: Sequence[float]) -> list[float]:
    places = np.reshape(signature[: SIGNATURE_CELLS**2], (SIGNATURE_CELLS, -1))
    return [*places[:, ::-1].flatten().tolist(), *signature[SIGNATURE_CELLS**2 :]]
