"""How a training process is set up."""

import pytest
import torch

from rayward_nets.compute import ONEDNN_WIDTH, dedicate_process
from tests.support.inline import release_process


@pytest.fixture
def dedicated():
    dedicate_process(hidden=(ONEDNN_WIDTH,))
    yield
    release_process()


@pytest.mark.usefixtures("dedicated")
@pytest.mark.parametrize(("left", "right"), [((32, 3136), (3136, 512)), ((2, 256, 256), (2, 256, 256))])
def test_wide_layers_products_and_gradients_keep_all_of_fp32s_digits(left, right):
    torch.manual_seed(0)
    factors = torch.randn(left), torch.randn(right)

    def product_and_gradients(dtype):
        inputs, weight = (factor.to(dtype).detach().requires_grad_() for factor in factors)
        product = inputs @ weight
        return product, *torch.autograd.grad(product.square().sum(), (inputs, weight))

    for single, double in zip(*map(product_and_gradients, (torch.float32, torch.float64)), strict=True):
        # With bf16 the error would be about 3e-3.
        assert (single - double).norm() < 1e-5 * double.norm()
