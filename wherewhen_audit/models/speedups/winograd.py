"""A padded 3x3 convolution by minimal filtering (Lavin and Gray, 2016): up to 5 times fewer multiplications."""

import functools
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from wherewhen_audit.models.speedups.linear_map import LinearMap

# Interpolation points, ordered to keep rounding errors small. With the point at infinity they serve tiles up to 7.
_POINTS = (0, 1, -1, 2, -0.5, 0.5, -2, 4 / 3)
_LARGEST_TILE = 7
_TILES_ABREAST = 64  # in the product, for which the filters are packed. With under half as many, it does not pay


class WinogradConvolution(nn.Module):
    """In float32 on a CPU, where the library convolves directly. Filters are transformed at the first call."""

    def __init__(self, convolution: Any) -> None:
        super().__init__()
        self.convolution = convolution
        self._filters: dict[tuple[int, bool], Tensor] = {}  # by tile, and whether they are the adjoint's

    def forward(self, features: Tensor) -> Tensor:
        _, rows, columns = _tiling(features)
        if 2 * len(features) * rows * columns < _TILES_ABREAST:
            return self.convolution(features)
        return LinearMap.apply(
            features, functools.partial(self._convolve, adjoint=False), functools.partial(self._convolve, adjoint=True)
        )

    def _convolve(self, features: Tensor, *, adjoint: bool) -> Tensor:
        frames, _, height, width = features.shape
        tile, rows, columns = _tiling(features)
        pixels = features.detach().permute(0, 2, 3, 1).float().contiguous()
        result = features.new_empty(frames, rows, tile, columns, tile, pixels.shape[3])
        step = max(1, _TILES_ABREAST // (rows * columns))  # so that the transforms stay in the cache
        for chunk, target in zip(pixels.split(step), result.split(step), strict=True):
            tiles = self._tiles(chunk, tile, adjoint).view(columns, rows, len(chunk), tile, tile, -1)
            torch.add(tiles.permute(2, 1, 3, 0, 4, 5), 0 if adjoint else self.convolution.bias, out=target)
        whole = result.view(frames, rows * tile, columns * tile, -1)[:, :height, :width].permute(0, 3, 1, 2)
        # Not a view, which autograd would not let the next layer change in place.
        return whole.contiguous(memory_format=torch.channels_last).detach()

    def _tiles(self, pixels: Tensor, tile: int, adjoint: bool) -> Tensor:
        """From (frames, H, W, C) to tiles in the order (column, row, frame). No step has to transpose."""
        (*_, width, channels), points = pixels.shape, tile + 2
        spread = _spread(_spread(pixels.flatten(2), tile).view(-1, width, channels), tile)
        product = self._product(spread.view(-1, points**2 * channels), tile, adjoint)
        _, gather = _transforms(tile)
        gathered = _multiplied(gather, product.view(-1, points, points * channels))
        return _multiplied(gather, gathered.view(-1, points, channels))

    def _product(self, tiles: Tensor, tile: int, adjoint: bool) -> Tensor:
        """A matrix for each pair of points, as one convolution with that many groups."""
        count, operators, form = len(tiles), torch.ops.mkldnn, ([0, 0], [1, 1], [1, 1], (tile + 2) ** 2)
        if count % _TILES_ABREAST:
            tiles = functional.pad(tiles, (0, 0, 0, -count % _TILES_ABREAST))
        rows = tiles.view(-1, 1, _TILES_ABREAST, tiles.shape[1]).permute(0, 3, 1, 2)
        if (key := (tile, adjoint)) not in self._filters:  # put into oneDNN's layout once, instead of at every call
            weight = self.convolution.weight
            weight = weight.transpose(0, 1).flip(2, 3) if adjoint else weight
            evaluate = _vandermonde(tile + 2, 3)
            filters = torch.kron(evaluate, evaluate).float() @ weight.reshape(-1, 9).T
            grouped = filters.view(-1, weight.shape[1], 1, 1)
            self._filters[key] = operators._reorder_convolution_weight(grouped, *form, list(rows.shape))
        product = operators._convolution_pointwise(rows, self._filters[key], None, *form, "none", [], "")
        return product.permute(0, 2, 3, 1).reshape(len(tiles), -1)[:count]


def _tiling(features: Tensor) -> tuple[int, int, int]:
    """A tile's side, and their rows and columns in a frame."""
    height, width = features.shape[2:]
    tile = min(_LARGEST_TILE, max(height, width, 2))
    return tile, -(-height // tile), -(-width // tile)


def _spread(values: Tensor, tile: int) -> Tensor:
    """From (N, length, rest) to (tiles, N, points, rest), with zeros beyond the ends."""
    (count, length, rest), (interpolate, _) = values.shape, _transforms(tile)
    spread = values.new_empty(-(-length // tile), count, tile + 2, rest)
    for start, target in zip(range(-1, length - 1, tile), spread, strict=True):
        first, end = max(start, 0), min(start + tile + 2, length)
        _multiplied(interpolate[:, first - start : end - start].contiguous(), values[:, first:end], target)
    return spread


def _multiplied(matrix: Tensor, values: Tensor, target: Tensor | None = None) -> Tensor:
    target = values.new_empty(len(values), len(matrix), values.shape[2]) if target is None else target
    if torch.get_num_threads() > 1:
        return torch.bmm(matrix.expand(len(values), -1, -1), values, out=target)
    np.matmul(matrix.numpy(), values.numpy(), out=target.numpy())  # twice as fast for such small ones, on one thread
    return target


@functools.cache
def _transforms(tile: int) -> tuple[Tensor, Tensor]:
    """From a tile and its border to the points, and from the points to the tile."""
    points = tile + 2
    interpolate, evaluate = torch.linalg.inv(_vandermonde(points, points)).T, _vandermonde(points, tile).T
    return interpolate.float().contiguous(), evaluate.float().contiguous()


def _vandermonde(points: int, terms: int) -> Tensor:
    finite = torch.tensor(_POINTS[: points - 1], dtype=torch.float64)[:, None] ** torch.arange(terms)
    return torch.cat([finite, torch.eye(terms, dtype=torch.float64)[-1:]])
