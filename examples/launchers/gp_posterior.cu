// The posterior of a Gaussian process: three small kernels around PyTorch's Cholesky and triangular solves.
//   kiln run gp_posterior --source examples/launchers/gp_posterior.cu
#include <torch/extension.h>

template <typename scalar_t, size_t Rank>
using Accessor = torch::PackedTensorAccessor32<scalar_t, Rank, torch::RestrictPtrTraits>;

template <typename scalar_t>
__global__ void rbf_matrix(const Accessor<scalar_t, 3> p, const Accessor<scalar_t, 3> q, Accessor<scalar_t, 3> k,
                           scalar_t lengthscale, scalar_t variance) {
  const int b = blockIdx.z;
  const int i = blockIdx.y * blockDim.y + threadIdx.y;
  const int j = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= k.size(1) || j >= k.size(2)) return;
  scalar_t square = 0;
  for (int d = 0; d < p.size(2); ++d) square += (p[b][i][d] - q[b][j][d]) * (p[b][i][d] - q[b][j][d]);
  k[b][i][j] = variance * exp(-square / (2 * lengthscale * lengthscale));
}

template <typename scalar_t>
__global__ void rbf_diagonal(Accessor<scalar_t, 2> k, scalar_t variance) {
  const int m = blockIdx.x * blockDim.x + threadIdx.x;
  if (m < k.size(1)) k[blockIdx.y][m] = variance;
}

template <typename scalar_t>
__global__ void sum_of_squares(const Accessor<scalar_t, 3> v, Accessor<scalar_t, 2> sums) {
  const int b = blockIdx.y;
  const int m = blockIdx.x * blockDim.x + threadIdx.x;
  if (m >= v.size(2)) return;
  scalar_t sum = 0;
  for (int i = 0; i < v.size(1); ++i) sum += v[b][i][m] * v[b][i][m];
  sums[b][m] = sum;
}

template <typename scalar_t, size_t Rank>
Accessor<scalar_t, Rank> access(const torch::Tensor& tensor) {
  return tensor.packed_accessor32<scalar_t, Rank, torch::RestrictPtrTraits>();
}

torch::Tensor covariance(const torch::Tensor& p, const torch::Tensor& q, double lengthscale, double variance) {
  auto k = torch::empty({p.size(0), p.size(1), q.size(1)}, p.options());
  const dim3 grid((q.size(1) + 15) / 16, (p.size(1) + 15) / 16, p.size(0));
  AT_DISPATCH_FLOATING_TYPES(p.scalar_type(), "rbf_matrix", [&] {
    rbf_matrix<scalar_t><<<grid, dim3(16, 16)>>>(access<scalar_t, 3>(p), access<scalar_t, 3>(q), access<scalar_t, 3>(k),
                                                 lengthscale, variance);
  });
  return k;
}

std::tuple<torch::Tensor, torch::Tensor> posterior(torch::Tensor x_train, torch::Tensor y_train, torch::Tensor x_test,
                                                   double noise, double lengthscale, double variance,
                                                   double min_variance) {
  TORCH_CHECK(x_train.size(0) <= 65535, "the batch is too large");
  auto k = covariance(x_train, x_train, lengthscale, variance) + noise * torch::eye(x_train.size(1), x_train.options());
  auto factor = torch::linalg_cholesky(k);
  auto v = torch::linalg_solve_triangular(factor, covariance(x_train, x_test, lengthscale, variance), /*upper=*/false);
  auto mean = v.transpose(1, 2).matmul(torch::linalg_solve_triangular(factor, y_train, /*upper=*/false));

  auto prior = torch::empty({x_test.size(0), x_test.size(1)}, x_test.options());
  auto explained = torch::empty_like(prior);
  const dim3 grid((x_test.size(1) + 127) / 128, x_test.size(0));
  AT_DISPATCH_FLOATING_TYPES(v.scalar_type(), "variance", [&] {
    rbf_diagonal<scalar_t><<<grid, 128>>>(access<scalar_t, 2>(prior), variance);
    sum_of_squares<scalar_t><<<grid, 128>>>(access<scalar_t, 3>(v), access<scalar_t, 2>(explained));
  });
  return {mean, (prior - explained).clamp_min(min_variance)};
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("posterior", &posterior); }
