"""The torch path on a device other than the CPU. The meta device stands in for an accelerator."""

import numpy as np
import pytest
import torch
from torch.nn import BatchNorm1d, Dropout, Embedding, Linear, Sequential
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import hscore_fast as hf

aten = torch.ops.aten


class Accelerator(TorchDispatchMode):
    """Refuses any operation that mixes devices, and makes up the values that are read back from meta."""

    def __init__(self):
        super().__init__()
        self.products, self.transfers = set(), 0
        self.generator = torch.Generator().manual_seed(0)

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        devices = {tensor.device.type for tensor in tensors if tensor.ndim}
        assert len(devices) <= 1, f"{operation} mixes devices"
        if operation is aten.addmm.default:
            self.products |= devices
        if operation is aten._local_scalar_dense.default and args[0].is_meta:
            self.transfers += 1
            return True if args[0].dtype == torch.bool else 0.5
        if operation is aten._to_copy.default and kwargs.get("device", args[0].device) != args[0].device:
            self.transfers += 1
            if args[0].is_meta:
                return torch.randn(args[0].shape, generator=self.generator).to(args[0].dtype)
        return operation(*args, **kwargs)


def test_the_stand_in_notices_a_tensor_left_behind():
    with Accelerator(), pytest.raises(AssertionError, match="mixes devices"):
        torch.ones(3, device="meta")[torch.arange(2)]


def test_modules_train_wholly_on_the_device_with_no_transfer_in_a_step(rng):
    x, y = rng.standard_normal((24, 2, 3)), rng.integers(5, size=24)
    transfers = []
    for batch_size in (24, 8):
        layer = hf.nn.ReservoirLayer(hf.Reservoir(3, 8, random_state=0))
        f, g = Sequential(layer, BatchNorm1d(8), Dropout(), Linear(8, 2)), Embedding(5, 2)
        with Accelerator() as accelerator:
            hf.nn.train(
                f, g, x, y, nested=True, unbiased=True, epochs=1, batch_size=batch_size, device="meta"
            )
        assert accelerator.products == {"meta"}
        assert all(tensor.is_meta for tensor in [*f.parameters(), *f.buffers(), *g.parameters()])
        transfers.append(accelerator.transfers)
    assert transfers[0] == transfers[1]


@pytest.mark.parametrize("own_f", [False, True])
def test_features_fitted_on_the_device_transform_without_it(own_f, rng):
    x, y = rng.standard_normal((2, 40, 3))
    estimator = hf.HScoreFeatures(2, hidden=[4], f=Linear(3, 2) if own_f else None, epochs=1, device="meta")
    with Accelerator() as accelerator:
        estimator.fit(x, y)
    assert "meta" in accelerator.products
    assert np.isfinite(estimator.transform(x)).all()


def test_a_device_that_holds_no_values_is_refused_before_the_modules_move():
    f = Linear(3, 2)
    with pytest.raises(hf.InputError, match="device 'meta' cannot be used"):
        hf.nn.train(f, Linear(3, 2), np.ones((9, 3)), np.ones((9, 3)), device="meta")
    assert f.weight.is_cpu


def test_features_on_two_devices_are_refused():
    with pytest.raises(hf.InputError, match="one device"):
        hf.nn.hscore(torch.ones(4, 2), torch.ones(4, 2, device="meta"))
