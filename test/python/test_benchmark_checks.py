"""The benchmark accepts right gradients whatever the rule for ties, and refuses wrong ones."""

import numpy as np
import pytest
import torch

from benchmarks import graphs, oracle
from benchmarks.check import WrongResult, check
from benchmarks.workloads import WORKLOADS, cotangents, inputs

WIDTH = 16
MAXIMUM = WORKLOADS["copy_u_max"]


def amax_splitting_ties(mailbox):
    return mailbox.amax(0)


def max_of_first_tie(mailbox):
    return mailbox.max(0).values


def max_of_last_tie(mailbox):
    return mailbox.flip(0).max(0).values


def outputs_and_expected(maximum):
    graph = graphs.load(graphs.TINY)
    sizes = (MAXIMUM.name, WIDTH, graph.num_nodes, graph.num_edges)
    x = np.round(4 * inputs(*sizes)[0])  # integers, so that there are many ties
    (cotangent,) = cotangents(*sizes)
    expected = oracle.expected(MAXIMUM, WIDTH, graph, [x], [cotangent])
    assert 0 < np.mean(cotangent == 0) < 0.2

    leaf = torch.tensor(x, requires_grad=True)
    mailboxes = (leaf[graph.src[graph.dst == node]] for node in range(graph.num_nodes))
    result = torch.stack([maximum(m) if len(m) else torch.zeros(WIDTH) for m in mailboxes])
    result.backward(torch.from_numpy(cotangent))
    return [result.detach().numpy(), leaf.grad.numpy()], expected


@pytest.mark.parametrize("maximum", [amax_splitting_ties, max_of_first_tie, max_of_last_tie])
def test_every_rule_for_ties_passes(maximum):
    outputs, expected = outputs_and_expected(maximum)
    assert check(MAXIMUM, outputs[0].shape, outputs, expected) < 1e-5


@pytest.mark.parametrize("offset", [0.01, np.nan])
def test_one_wrong_element_of_a_gradient_is_named(offset):
    outputs, expected = outputs_and_expected(max_of_first_tie)
    outputs[1][37, 5] += offset
    with pytest.raises(WrongResult, match="the gradient of x .* in row 37"):
        check(MAXIMUM, outputs[0].shape, outputs, expected)


def test_a_missing_gradient_is_refused():
    (result, _), expected = outputs_and_expected(max_of_first_tie)
    with pytest.raises(WrongResult, match="expected the shapes"):
        check(MAXIMUM, result.shape, [result], expected)
