"""The built-in updaters. Each changes only the pushed rows, and their state."""

import abc
import math
import numbers
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from edgewise import _native

STATE_NAMES = ("steps", "mean", "squares")


def _checked(name: str, number: Any, below: float = math.inf) -> float:
    if not isinstance(number, numbers.Real):
        raise TypeError(f"{name} must be a number, got {number!r}")
    if not 0 <= float(number) < below:
        raise ValueError(f"{name} must be at least 0 and below {below}, got {number}")
    return float(number)


@dataclass(frozen=True)
class BuiltIn(abc.ABC):
    """The gradient is ``rescale_grad * sum + weight_decay * value``."""

    # The runtime's `ew_rule`.
    rule: ClassVar[int]

    lr: float
    _: KW_ONLY
    weight_decay: float = 0.0
    rescale_grad: float = 1.0

    def __post_init__(self) -> None:
        for name, given in list(vars(self).items()):
            number: float | tuple[float, ...]
            if name != "betas":
                number = _checked(name, given, below=1 if name == "momentum" else math.inf)
            elif isinstance(given, tuple | list) and len(given) == 2:
                number = tuple(_checked(name, beta, below=1) for beta in given)
            else:
                raise TypeError(f"betas must be two numbers, got {given!r}")
            object.__setattr__(self, name, number)
        if not self.rescale_grad:
            raise ValueError("rescale_grad must be positive, got 0")

    @property
    @abc.abstractmethod
    def state_names(self) -> tuple[str, ...]:
        """Those of ``STATE_NAMES`` that it keeps."""

    @abc.abstractmethod
    def _betas_and_epsilon(self) -> tuple[float, float, float]: ...

    def settings(self, averages: bool = False) -> "_native._Optimizer":
        """As the extension takes them."""
        own = self._betas_and_epsilon()
        return self.rule, averages, self.lr, *own, self.rescale_grad, self.weight_decay


@dataclass(frozen=True)
class SGD(BuiltIn):
    """``mean = momentum * mean + g``, then ``value -= lr * mean``."""

    rule = 0
    lr: float = 0.01
    momentum: float = 0.0

    @property
    def state_names(self) -> tuple[str, ...]:
        return ("mean",) if self.momentum else ()

    def _betas_and_epsilon(self) -> tuple[float, float, float]:
        return self.momentum, 0, 0


@dataclass(frozen=True)
class Adagrad(BuiltIn):
    """``squares += g**2``, then ``value -= lr * g / sqrt(squares + eps)``."""

    rule = 1
    lr: float = 0.01
    eps: float = 1e-10

    @property
    def state_names(self) -> tuple[str, ...]:
        return ("squares",)

    def _betas_and_epsilon(self) -> tuple[float, float, float]:
        return 0, 0, self.eps


@dataclass(frozen=True)
class Adam(BuiltIn):
    """``torch.optim.Adam`` for each row, which counts its own steps."""

    rule = 2
    lr: float = 0.001
    betas: tuple[float, float] = (0.9, 0.999)
    eps: float = 1e-8

    @property
    def state_names(self) -> tuple[str, ...]:
        return STATE_NAMES

    def _betas_and_epsilon(self) -> tuple[float, float, float]:
        return *self.betas, self.eps


BY_NAME: dict[str, type[BuiltIn]] = {"SGD": SGD, "Adagrad": Adagrad, "Adam": Adam}
