"""Muon (Jordan et al., 2024) for convolutions, which torch's own, being for matrices only, does not take."""

from typing import Any

import torch
from torch import Tensor

_ITERATIONS = 4
_POLYNOMIAL = (3.4445, -4.7750, 2.0315)
_ADAMW_STEP = 0.2  # The root mean square of AdamW's updates; matching it lets both share one learning rate.


class Muon(torch.optim.Optimizer):
    """Nesterov momentum whose update moves equally in all its directions, so rare features are learnt early."""

    def __init__(self, weights: list[Tensor], rate: float, momentum: float, decay: float, dtype: torch.dtype) -> None:
        self._dtype = dtype
        super().__init__(weights, {"lr": rate, "momentum": momentum, "weight_decay": decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:
        (group,) = self.param_groups
        by_shape: dict[torch.Size, list[Tensor]] = {}
        for weight in group["params"]:
            if weight.grad is not None:
                by_shape.setdefault(weight.shape, []).append(weight)
        for weights in by_shape.values():
            gradients = torch.stack([weight.grad.flatten(1) for weight in weights])
            velocity = self.state[weights[0]].setdefault("velocity", torch.zeros_like(gradients))
            velocity.mul_(group["momentum"]).add_(gradients)
            updates = _orthogonalised(gradients.add_(velocity, alpha=group["momentum"]), self._dtype)
            rate = group["lr"] * _ADAMW_STEP * max(updates.shape[1:]) ** 0.5
            for weight, update in zip(weights, updates):
                weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update.reshape(weight.shape), alpha=rate)


def _orthogonalised(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """A Newton-Schulz iteration, which brings each matrix's singular values close to 1.

    ultralytics has one too, but always in bfloat16, which is many times slower on the CPUs of most laptops.
    """
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT, dtype).mT
    a, b, c = _POLYNOMIAL
    x = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)).to(dtype)
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
