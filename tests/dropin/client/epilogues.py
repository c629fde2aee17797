"""PyTorch's calls of cublasLtMatmul with fp8 scales and with GELU, against the same sums on the CPU."""

import torch

torch.manual_seed(0)
x, weight, bias = torch.randn(48, 128), torch.randn(64, 128) / 8, torch.randn(64)

x8, weight8 = x.to(torch.float8_e4m3fn), weight.to(torch.float8_e4m3fn)
scale_x, scale_weight = torch.tensor(0.5), torch.tensor(3.0)
scaled = torch._scaled_mm(x8.cuda(), weight8.cuda().T, scale_x.cuda(), scale_weight.cuda(), out_dtype=torch.float32)
expected = x8.float() @ weight8.float().T * scale_x * scale_weight
torch.testing.assert_close(scaled.cpu(), expected, rtol=0, atol=5e-3)

activated = torch._addmm_activation(bias.cuda(), x.cuda(), weight.cuda().T, use_gelu=True)
expected = torch.nn.functional.gelu(x @ weight.T + bias, approximate="tanh")
torch.testing.assert_close(activated.cpu(), expected, rtol=0, atol=2e-5)
