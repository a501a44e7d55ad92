"""The paper's five encoders (Table 4): patches (..., length) and atoms to codes (..., size)."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import normalize

from mot_plugins.odl.dictionary import lasso

Encoder = Callable[[Tensor, Tensor], Tensor]


def soft_threshold(patches: Tensor, atoms: Tensor, threshold: float | None = None) -> Tensor:
    """ST. Without `threshold`, the paper's: a quarter of the largest response of all `patches`.

    Give a threshold where a patch's code must not depend on the rest of the batch.
    """
    responses = patches @ atoms.T
    return responses.sub_(responses.max() / 4 if threshold is None else threshold).relu_()


def triangle(patches: Tensor, atoms: Tensor) -> Tensor:
    """TK: how much nearer each atom is than the average atom."""
    distances = _squared_distances(patches, atoms).sqrt_()
    return (distances.mean(-1, keepdim=True) - distances).relu_()


def soft_assignment(patches: Tensor, atoms: Tensor, beta: float = 10) -> Tensor:
    """SA: a softmax over distances. `beta` is meant for unit vectors, so patches are made so."""
    return torch.softmax(-beta * _squared_distances(normalize(patches, dim=-1), atoms), dim=-1)


def local_soft_assignment(
    patches: Tensor, atoms: Tensor, beta: float = 10, neighbours: int = 10
) -> Tensor:
    """LSA: soft assignment, kept for the nearest atoms only."""
    codes = soft_assignment(patches, atoms, beta)
    nearest = codes.topk(min(neighbours, len(atoms)), sorted=False)
    return torch.zeros_like(codes).scatter_(-1, nearest.indices, nearest.values)


def sparse_coding(patches: Tensor, atoms: Tensor, penalty: float = 0.5) -> Tensor:
    """SC: the positive part of the lasso's solution."""
    return lasso(patches, atoms, penalty).relu_()


def _squared_distances(patches: Tensor, atoms: Tensor) -> Tensor:
    lengths = patches.square().sum(-1, keepdim=True) + atoms.square().sum(-1)
    return lengths.sub_(patches @ atoms.T, alpha=2).relu_()
