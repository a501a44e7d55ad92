"""Online dictionary learning (Mairal et al.; the paper's Algorithm 2).

Patches are rows (count, length), and so are a dictionary's atoms (size, length).
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize, softshrink

PENALTY = 1.0
"""The lasso's lambda, for patches of about unit variance."""
BATCH = 256


def lasso(patches: Tensor, atoms: Tensor, penalty: float = PENALTY, steps: int = 30) -> Tensor:
    """Sparse codes (..., size) that minimise ½‖patch - code @ atoms‖² + penalty ‖code‖₁.

    Solved by FISTA, which unlike LARS takes all patches at once.
    """
    gram = atoms @ atoms.T
    # The Frobenius norm of gram² bounds the square of the largest eigenvalue closely.
    rate = 1 / max(float(torch.linalg.matrix_norm(gram @ gram)) ** 0.5, 1e-6)
    keep = torch.eye(len(atoms), device=atoms.device, dtype=atoms.dtype) - rate * gram
    pull = patches.flatten(0, -2) @ (rate * atoms.T)
    codes = ahead = torch.zeros_like(pull)
    for step in range(steps):
        previous, codes = codes, softshrink(torch.addmm(pull, ahead, keep), rate * penalty)
        ahead = torch.lerp(codes, previous, -step / (step + 3))
    return codes.unflatten(0, patches.shape[:-1])


def draw(patches: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """`count` random rows. `generator` is on the CPU, so that every device draws the same."""
    rows = torch.randint(len(patches), (count,), generator=generator, device=generator.device)
    return patches[rows.to(patches.device)]


def random_patches(patches: Tensor, size: int, generator: torch.Generator) -> Tensor:
    """Atoms that are just patches, at unit length."""
    chosen = draw(patches, size, generator)
    # A little noise keeps flat and repeated patches from becoming empty or equal atoms.
    noise = torch.randn(chosen.shape, generator=generator, device=generator.device).to(chosen)
    return normalize(chosen + 0.01 * noise, dim=1)


class OnlineDictionary:
    """Atoms, with the running sums A and B of Eq. 4 that stand for all the patches seen."""

    def __init__(self, atoms: Tensor) -> None:
        self.atoms = atoms
        self._a = atoms.new_zeros(len(atoms), len(atoms))
        self._b = torch.zeros_like(atoms)

    def update(self, patches: Tensor) -> None:
        """One round of Algorithm 2. `atoms` becomes a new tensor, in the same order."""
        codes = lasso(patches, self.atoms)
        self._a.addmm_(codes.T, codes, alpha=1 / len(patches))
        self._b.addmm_(codes.T, patches, alpha=1 / len(patches))
        use = self._a.diagonal().clamp(min=1e-6)[:, None]
        atoms = self.atoms.clone()
        for atom, a, b in zip(atoms, self._a / use, self._b / use, strict=True):
            atom += torch.addmv(b, atoms.T, a, alpha=-1)  # Eq. 5
            atom /= torch.linalg.vector_norm(atom).clamp_(min=1)
        self.atoms = atoms


def learn(
    patches: Tensor, size: int, generator: torch.Generator, rounds: int = 8
) -> OnlineDictionary:
    """Start from random patches, and run Algorithm 2 on `rounds` random batches."""
    dictionary = OnlineDictionary(random_patches(patches, size, generator))
    for _ in range(rounds):
        dictionary.update(draw(patches, BATCH, generator))
    return dictionary


def leading_atoms(codes: Tensor) -> set[int]:
    """The half of the atoms that respond most to a region's `codes` (..., size)."""
    weights = codes.flatten(0, -2).square().sum(0)
    return set(weights.topk((len(weights) + 1) // 2).indices.tolist())
