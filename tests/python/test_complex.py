"""Complex tensors. These need the real kernels, on a GPU or through test_simulated_torch."""

import unittest

from torch_support import HAS_GPU, HAS_TORCH, TorchCase, normal

import gemmjit

if HAS_TORCH:
    import torch


class Complex(TorchCase):
    def setUp(self) -> None:
        if not HAS_GPU and type(self) is Complex:
            raise unittest.SkipTest("it needs a GPU")
        super().setUp()

    def test_complex_views_that_are_conjugated(self) -> None:
        a, b, c = (normal(4, 4, dtype="complex128") for _ in range(3))
        torch.testing.assert_close(gemmjit.matmul(a.mH, b.conj()), a.mH @ b.conj())
        found = gemmjit.addmm(c[0].conj(), a.mH, b.conj(), alpha=2j, beta=1 - 1j)
        torch.testing.assert_close(found, 2j * (a.mH @ b.conj()) + (1 - 1j) * c[0].conj())
        with self.assertRaisesRegex(TypeError, "an epilogue is not supported with complex types"):
            gemmjit.matmul(a, b, epilogue="2 * x")
        with self.assertRaisesRegex(TypeError, "alpha and beta must be numbers"):
            gemmjit.addmm(c, a, b, alpha=c)

    def test_complex_gradients(self) -> None:
        x, weight, bias = (normal(*shape, dtype="complex128", grad=True) for shape in ((4, 4), (4, 4), (4,)))
        found = []
        for linear, addmm in ((gemmjit.linear, gemmjit.addmm), (torch.nn.functional.linear, torch.addmm)):
            y = addmm(x, linear(x, weight, bias.conj()), weight, alpha=1j, beta=2)
            found.append([y, *torch.autograd.grad(y.abs().sum(), (x, weight, bias))])
        torch.testing.assert_close(*found)
