/// Zeroes what cuSOLVER leaves above the diagonal, with a warp for each row of the batch.
template <class T>
__global__ void clear_upper(T* l, long long rows, int n) {
  const long long row = static_cast<long long>(blockIdx.x) * blockDim.y + threadIdx.y;
  if (row >= rows) return;
  for (int column = row % n + 1 + threadIdx.x; column < n; column += blockDim.x) l[row * n + column] = 0;
}
