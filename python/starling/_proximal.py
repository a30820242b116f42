"""FedProx's term μ/2·|x − x₀|², added to a loss that only the user's code knows, by way of its gradient."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from starling._errors import Error
from starling._tensors import Slot


def check_optimizer(optimizer: Any, slots: Sequence[Slot]) -> None:
    """Refuses one that trains any of the slots, and cannot take the term's gradient."""
    if not isinstance(optimizer, torch.optim.SparseAdam):
        return
    trained = {id(parameter) for group in optimizer.param_groups for parameter in group["params"]}
    for slot in slots:
        if id(slot.tensor) in trained:
            raise Error(
                f"federated.proximal makes the gradient of {slot.name} dense, which SparseAdam does not take; "
                "use Adam, or remove the key"
            )


class Proximal:
    """The term of one round. x₀ is what the slots hold when it is made."""

    def __init__(self, slots: Sequence[Slot], mu: float) -> None:
        self._slots = slots
        self._mu = mu
        self._anchors = {id(slot.tensor): slot.tensor.detach().clone() for slot in slots}
        self._pulled: set[int] = set()

    def _anchored(self, optimizer: Any) -> list[tuple[torch.Tensor, torch.Tensor]]:
        """Returns the shared parameters that an optimizer trains now, each with its x₀."""
        return [
            (parameter, self._anchors[id(parameter)].to(parameter.device))
            for group in optimizer.param_groups
            for parameter in group["params"]
            if parameter.requires_grad and id(parameter) in self._anchors
        ]

    @torch.no_grad()
    def add_to_gradients(self, optimizer: Any) -> None:
        check_optimizer(optimizer, self._slots)
        # A GradScaler leaves it to a fused optimizer to unscale the gradients, and tells it the scale in this way.
        scale = getattr(optimizer, "grad_scale", None)
        for parameter, anchor in self._anchored(optimizer):
            pull = (parameter - anchor).mul_(self._mu)
            if scale is not None:
                pull.mul_(scale.to(pull.device).reshape(()))
            if parameter.grad is None:  # this step's loss has not used it, but the term does
                parameter.grad = pull
            elif parameter.grad.is_sparse:
                parameter.grad = pull.add_(parameter.grad)
            else:
                parameter.grad.add_(pull)
            self._pulled.add(id(parameter))

    def around(self, closure: Callable[[], Any], optimizer: Any) -> Callable[[], Any]:
        """Returns the closure with the term. A line search needs it in the loss too, to agree with the gradient."""

        def with_term() -> Any:
            loss = closure()
            self.add_to_gradients(optimizer)
            if loss is None:
                return None
            with torch.no_grad():
                distance = sum(float((x - anchor).abs().square().sum()) for x, anchor in self._anchored(optimizer))
            return loss + self._mu / 2 * distance

        return with_term

    def check_complete(self) -> None:
        """Refuses a round that has trained a parameter in a way that the term could not reach."""
        for slot in self._slots:
            anchor = self._anchors.get(id(slot.tensor))
            if id(slot.tensor) in self._pulled:
                continue
            if anchor is None or not torch.equal(slot.tensor.detach(), anchor.to(slot.tensor.device)):
                raise Error(
                    f"federated.proximal is applied in the step() of a torch.optim.Optimizer, but {slot.name} was "
                    "changed without one; train it with one, or remove the key and add the term to your loss"
                )
