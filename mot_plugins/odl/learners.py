"""The ways to a first dictionary that the paper compares: patches to atoms (size, length)."""

import warnings
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from mot_plugins.odl.dictionary import BATCH, draw, learn
from mot_plugins.odl.dictionary import random_patches as random_patches

Learner = Callable[[Tensor, int, torch.Generator], Tensor]


def odl(patches: Tensor, size: int, generator: torch.Generator) -> Tensor:
    """Online dictionary learning, for at least as many draws as there are patches."""
    return learn(patches, size, generator, rounds=max(8, len(patches) // BATCH)).atoms


def kmeans(patches: Tensor, size: int, generator: torch.Generator) -> Tensor:
    """Cluster centres, at unit length."""
    from sklearn.cluster import KMeans

    start = draw(patches, size, generator)
    clusters = KMeans(size, init=start.cpu().numpy(), n_init=1)
    with warnings.catch_warnings(action="ignore"):  # of repeated patches, which do no harm
        clusters.fit(torch.cat([patches, start]).cpu().numpy())
    return normalize(torch.from_numpy(clusters.cluster_centers_).to(patches), dim=1)


def ksvd(
    patches: Tensor, size: int, generator: torch.Generator, sparsity: int = 5, rounds: int = 5
) -> Tensor:
    """K-SVD (Aharon et al.): matching pursuit, then each atom from the error that it must cover."""
    from sklearn.decomposition import sparse_encode

    x = draw(patches, 4 * BATCH, generator).double().cpu().numpy()
    atoms = random_patches(patches, size, generator).double().cpu().numpy()
    for _ in range(rounds):
        with warnings.catch_warnings(action="ignore"):  # of patches that need fewer atoms
            codes = sparse_encode(x, atoms, algorithm="omp", n_nonzero_coefs=min(sparsity, size))
        error = x - codes @ atoms
        for atom, code in zip(atoms, codes.T, strict=True):
            users = code != 0
            if users.any():
                wanted = error[users] + np.outer(code[users], atom)
                leading = np.linalg.svd(wanted, full_matrices=False).Vh[0]
                atom[:] = leading if leading @ atom >= 0 else -leading
                error[users] = wanted - np.outer(wanted @ atom, atom)
    return torch.from_numpy(atoms).to(patches)
