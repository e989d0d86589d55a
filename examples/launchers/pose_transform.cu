// Rotates each cloud of points by a quaternion and then moves it, written as for PyTorch's load_inline.
//   kiln run pose_transform --source examples/launchers/pose_transform.cu
#include <ATen/cuda/CUDAContext.h>
#include <torch/extension.h>

template <typename scalar_t>
__global__ void transform(const scalar_t* points, const scalar_t* quat, const scalar_t* trans, scalar_t* out, int n) {
  using real = at::acc_type<scalar_t, true>;
  const int64_t b = blockIdx.y;
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const real w = quat[4 * b], x = quat[4 * b + 1], y = quat[4 * b + 2], z = quat[4 * b + 3];
  const real s = 2 / (w * w + x * x + y * y + z * z);
  const int64_t at = 3 * (b * n + i);
  const real px = points[at], py = points[at + 1], pz = points[at + 2];
  out[at] = (1 - s * (y * y + z * z)) * px + s * (x * y - w * z) * py + s * (x * z + w * y) * pz + trans[3 * b];
  out[at + 1] = s * (x * y + w * z) * px + (1 - s * (x * x + z * z)) * py + s * (y * z - w * x) * pz + trans[3 * b + 1];
  out[at + 2] = s * (x * z - w * y) * px + s * (y * z + w * x) * py + (1 - s * (x * x + y * y)) * pz + trans[3 * b + 2];
}

torch::Tensor pose_transform(torch::Tensor points, torch::Tensor quat, torch::Tensor trans) {
  TORCH_CHECK(points.is_cuda() && points.is_contiguous(), "the points must be contiguous, and on the GPU");
  TORCH_CHECK(points.size(0) <= 65535, "there are too many clouds: ", points.size(0));
  auto out = torch::empty_like(points);
  const int n = points.size(1);
  const dim3 grid((n + 255) / 256, points.size(0));
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, points.scalar_type(), "pose_transform", [&] {
    transform<scalar_t>
        <<<grid, 256, 0, at::cuda::getCurrentCUDAStream()>>>(points.data_ptr<scalar_t>(), quat.data_ptr<scalar_t>(),
                                                             trans.data_ptr<scalar_t>(), out.data_ptr<scalar_t>(), n);
  });
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return out;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("pose_transform", &pose_transform); }
