#include "pose.cuh"

/// Sets up out += points R^T for cuBLAS: each entry's rotation matrix, and its translation in every row of `out`.
template <class T>
__global__ void rotations_and_offsets(const T* __restrict__ quat, const T* __restrict__ trans,
                                      T* __restrict__ rotations, T* __restrict__ out, long long batch,
                                      long long points_per_entry) {
  const long long index = static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (index < batch) {
    const Pose<T> pose(quat, trans, index);
    for (int i = 0; i < 9; ++i) kiln::store(rotations[9 * index + i], pose.rotation[i / 3][i % 3]);
  }
  if (index < batch * points_per_entry) {
    const long long entry = entry_of(index, points_per_entry);
    for (int i = 0; i < 3; ++i) out[3 * index + i] = trans[3 * entry + i];
  }
}
