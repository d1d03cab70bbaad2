"""The derivative of a program as a program of its own, which PyTorch's autograd evaluates."""

from random import Random

import torch

from .evaluation import Oracle
from .values import FLOATS, SIGNED


class Derivative:
    """From the inputs of `of` and a cotangent for each result to some inputs' gradients."""

    def __init__(self, of):
        self.of, self.function, self.graph, self.text = of, of.function, of.graph, of.text
        self.seed = of.seed + 1
        random, generator = Random(self.seed), torch.Generator().manual_seed(self.seed)
        values = (
            of.values if isinstance(of, Derivative) else [a.value for a in of.function.arguments]
        )
        floats = [index for index, value in enumerate(values) if value.dtype in FLOATS]
        self.varied = [index for index in floats if random.random() < 0.8] or floats
        self.results = [values[index] for index in self.varied]
        self.values = [*values, *of.results]
        if isinstance(of, Derivative):
            shapes = [of.inputs[index].shape for index in of.varied]
        else:
            shapes = [result.shape for result in of.evaluate(Oracle())]
        cotangents = [
            SIGNED.sample(generator, result.dtype, shape)
            for result, shape in zip(of.results, shapes, strict=True)
        ]
        self.inputs = [*of.inputs, *cotangents]

    @property
    def gradients(self):
        """As `ir.compile` takes them. The graph is argument 0."""
        return [*getattr(self.of, "gradients", []), ([index + 1 for index in self.varied], [])]

    def evaluate(self, evaluation, inputs=None):
        is_outermost = inputs is None
        inputs = [
            tensor.to(evaluation.storage(value.dtype))
            for tensor, value in zip(inputs or self.inputs, self.values, strict=True)
        ]
        for index in self.varied:
            if not inputs[index].requires_grad:
                inputs[index] = inputs[index].detach().requires_grad_()
        count = len(self.of.inputs)
        pairs = zip(self.of.evaluate(evaluation, inputs[:count]), inputs[count:], strict=True)
        varied = [inputs[index] for index in self.varied]
        loss = sum(
            (result * cotangent).sum() for result, cotangent in pairs if result.is_floating_point()
        )
        loss = loss + 0 * sum(tensor[None][:0].sum() for tensor in varied)
        gradients = torch.autograd.grad(loss, varied, create_graph=not is_outermost)
        return [
            evaluation.rounded(gradient, value.dtype)
            for gradient, value in zip(gradients, self.results, strict=True)
        ]
