"""Tests that keep nothing, while the libraries under them fill their caches shape by shape."""

import pytest

LENGTHS = [131 * factor for factor in range(3, 43, 2)]  # cuFFT needs a work area for these


@pytest.mark.parametrize("length", LENGTHS)
def test_cupy(length):
    import cupy

    float(cupy.fft.fft(cupy.ones((4, length), "complex64")).real.sum())


@pytest.mark.parametrize("length", LENGTHS[:8])
def test_jax(length):
    import jax

    float(jax.numpy.fft.fft(jax.numpy.ones((4, length), "complex64")).real.sum())


@pytest.mark.parametrize("length", [64, 128, 192, 256])
def test_torch_attention(length):
    import torch
    from torch.nn import attention, functional

    query = torch.ones(2, 4, length, 64, dtype=torch.bfloat16, device="cuda", requires_grad=True)
    with attention.sdpa_kernel(attention.SDPBackend.CUDNN_ATTENTION):
        functional.scaled_dot_product_attention(query, query, query).sum().backward()


@pytest.mark.parametrize("length", [16, 32])
def test_torch_graphs(length):
    import torch

    torch.compiler.reset()
    compiled = torch.compile(lambda x: x.sin() + 1, mode="reduce-overhead")
    for _ in range(4):
        compiled(torch.ones(length, device="cuda"))
