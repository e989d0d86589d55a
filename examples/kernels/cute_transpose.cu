// A transpose through shared memory, written with CuTe's layouts.
#include <cute/tensor.hpp>
#include <iostream>

template <class T>
__global__ void transpose(const T* x, T* y, int m, int n) {
  using namespace cute;
  using Tile = Shape<_32, _32>;
  __shared__ T staged[32 * 33];
  Tensor shared = make_tensor(make_smem_ptr(staged), Layout<Tile, Stride<Int<33>, _1>>{});

  // Both are indexed as x is, so only their strides differ.
  const auto place = make_coord(blockIdx.y, blockIdx.x);
  Tensor from = local_tile(make_tensor(make_gmem_ptr(x), make_shape(m, n), make_stride(n, _1{})), Tile{}, place);
  Tensor to = local_tile(make_tensor(make_gmem_ptr(y), make_shape(m, n), make_stride(_1{}, m)), Tile{}, place);

  const Layout<Shape<_8, _32>, Stride<_32, _1>> along_rows;
  const Layout<Shape<_32, _8>> along_columns;
  copy(local_partition(from, along_rows, threadIdx.x), local_partition(shared, along_rows, threadIdx.x));
  __syncthreads();
  copy(local_partition(shared, along_columns, threadIdx.x), local_partition(to, along_columns, threadIdx.x));
}

// Kiln sets host code aside.
void launch(const float* x, float* y, int m, int n) {
  transpose<<<dim3(n / 32, m / 32), 256>>>(x, y, m, n);
  std::cout << cudaGetErrorString(cudaDeviceSynchronize()) << '\n';
}
