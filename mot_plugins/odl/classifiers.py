"""Linear classifiers on pooled features."""

import torch
from torch import Tensor


def lssvm(
    features: Tensor, labels: Tensor, gamma: float, importance: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The least-squares SVM in closed form (Eq. 6 and 7), for a batch of problems.

    Minimises Σ importance (feature @ w + b - label)² + gamma ‖w‖² over `features` (..., n, length)
    and `labels` (..., n), and returns w (..., length) and b (...). A sample of importance 0 is
    absent, which lets problems of different sizes share a batch.
    """
    if importance is None:
        importance = torch.ones_like(labels)
    share = importance / importance.sum(-1, keepdim=True).clamp(min=1e-12)
    mean, mean_label = share[..., None, :] @ features, (share * labels).sum(-1, keepdim=True)
    root = importance.sqrt()[..., None]
    x, y = (features - mean).mul_(root), (labels - mean_label)[..., None] * root
    # Solve in whichever is smaller: the space of the samples or that of the features.
    if x.shape[-2] < x.shape[-1]:
        weights = x.mT @ ridge(x @ x.mT, y, gamma)
    else:
        weights = ridge(x.mT @ x, x.mT @ y, gamma)
    return weights[..., 0], (mean_label - (mean @ weights)[..., 0])[..., 0]


def ridge(gram: Tensor, right: Tensor, gamma: float) -> Tensor:
    """Solve (gram + gamma I) x = right. `gram` is overwritten."""
    gram.diagonal(dim1=-2, dim2=-1).add_(gamma)
    # The `_ex` form does not wait for the device to report success.
    return torch.cholesky_solve(right, torch.linalg.cholesky_ex(gram).L)
