"""Muon (K. Jordan et al., 2024): momentum steps, orthogonalised per layer.

Torch's own Muon takes only 2-D parameters, so no convolutions.
"""

import torch
from torch import Tensor

_MOMENTUM = 0.93
_DECAY = 0.02
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class Muon:
    """Steps the inner convolutions with Muon; the first and last layers and biases with Adam."""

    def __init__(self, network: torch.nn.Module) -> None:
        self.momenta: dict[Tensor, Tensor] = {}
        others = []
        for name, parameter in network.named_parameters():
            if parameter.ndim > 1 and not name.startswith(("stem", "head")):
                self.momenta[parameter] = torch.zeros_like(parameter)
            else:
                others.append(parameter)
        self.adam = torch.optim.Adam(others, betas=(0.9, 0.99))

    def step(self, rate: float) -> None:
        self.adam.param_groups[0]["lr"] = 0.3 * rate
        self.adam.step()
        with torch.no_grad():
            for parameter, momentum in self.momenta.items():
                assert parameter.grad is not None
                momentum.lerp_(parameter.grad, 1 - _MOMENTUM)
                direction = parameter.grad.lerp(momentum, _MOMENTUM).movedim(1, -1)
                update = _orthogonalised(direction.flatten(1)).view(direction.shape)
                parameter.mul_(1 - _DECAY * rate).sub_(update.movedim(-1, 1), alpha=rate)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Push every singular value towards 1."""
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / matrix.norm().clamp(min=1e-12)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
