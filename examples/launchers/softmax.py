"""A model around an inline extension. Kiln reads its strings: kiln check softmax --source softmax.py"""

import torch
from torch.utils.cpp_extension import load_inline

SOURCE = """
__global__ void softmax_rows(const float* x, float* y, int64_t columns) {
  x += blockIdx.x * columns;
  y += blockIdx.x * columns;
  float largest = -INFINITY, total = 0;
  for (int64_t j = threadIdx.x; j < columns; j += 32) largest = fmaxf(largest, x[j]);
  for (int step = 16; step > 0; step /= 2) largest = fmaxf(largest, __shfl_xor_sync(~0u, largest, step));
  for (int64_t j = threadIdx.x; j < columns; j += 32) total += expf(x[j] - largest);
  for (int step = 16; step > 0; step /= 2) total += __shfl_xor_sync(~0u, total, step);
  for (int64_t j = threadIdx.x; j < columns; j += 32) y[j] = expf(x[j] - largest) / total;
}

torch::Tensor softmax(torch::Tensor x) {
  auto y = torch::empty_like(x);
  softmax_rows<<<x.size(0), 32>>>(x.data_ptr<float>(), y.data_ptr<float>(), x.size(1));
  return y;
}
"""

extension = load_inline("rows", "torch::Tensor softmax(torch::Tensor x);", SOURCE, functions=["softmax"])


class Model(torch.nn.Module):  # type: ignore[misc]
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return extension.softmax(x)
