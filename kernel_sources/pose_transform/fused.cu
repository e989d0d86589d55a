// out = R p + t in one pass over memory.
//
// A point is three elements, which no vector access fits. So a warp moves a tile of whole points between global and
// shared memory in coalesced 16-byte vectors, and each lane transforms three neighbouring vectors of that tile. The
// batch is treated as one long row of points, so that every size is as well aligned as any other.
#include <kiln/vector.cuh>
#include <kiln/warp.cuh>

#include "pose.cuh"

template <class T, int Warps>
__global__ void __launch_bounds__(Warps* kiln::warp_size)
    pose_transform(const T* __restrict__ points, const T* __restrict__ quat, const T* __restrict__ trans,
                   T* __restrict__ out, long long batch, long long points_per_entry) {
  static_assert(Warps >= 1 && Warps <= 32, "a block has from 1 to 32 warps");
  using Vector = kiln::Vector<T>;
  constexpr int lanes = kiln::warp_size;
  constexpr int points_per_lane = Vector::size;
  __shared__ Vector tiles[Warps][3 * lanes];

  const int lane = threadIdx.x % lanes;
  const int warp = threadIdx.x / lanes;
  const long long total = batch * points_per_entry;
  const long long start = (static_cast<long long>(blockIdx.x) * Warps + warp) * lanes * points_per_lane;

  if (start + lanes * points_per_lane > total || !kiln::is_vector_aligned(points) || !kiln::is_vector_aligned(out)) {
    const long long stop = min(start + lanes * points_per_lane, total);
    for (long long point = start + lane; point < stop; point += lanes) {
      Pose<T>(quat, trans, entry_of(point, points_per_entry)).apply(points + 3 * point, out + 3 * point);
    }
    return;
  }

  // The poses are worked out while the points are on their way. Lanes cross into the next entry at different points, so
  // its pose is made ready now, by all of them at once. With two points a lane that would only cost registers.
  constexpr bool looks_ahead = points_per_lane > 2;
  Vector held[3];
  for (int i = 0; i < 3; ++i) held[i] = reinterpret_cast<const Vector*>(points + 3 * start)[i * lanes + lane];
  const long long first = start + lane * points_per_lane;
  long long entry = entry_of(first, points_per_entry);
  long long left_in_entry = (entry + 1) * points_per_entry - first;
  Pose<T> pose(quat, trans, entry);
  Pose<T> next = looks_ahead && left_in_entry < points_per_lane ? Pose<T>(quat, trans, ++entry) : pose;

  Vector* tile = tiles[warp];
  for (int i = 0; i < 3; ++i) tile[i * lanes + lane] = held[i];
  __syncwarp();

  auto& slot = reinterpret_cast<kiln::Vector<T, 3 * points_per_lane>*>(tile)[lane];
  auto own = slot;
#pragma unroll
  for (int p = 0; p < points_per_lane; ++p, --left_in_entry) {
    if (p > 0 && left_in_entry == 0) {
      pose = looks_ahead ? next : Pose<T>(quat, trans, ++entry);
      left_in_entry = points_per_entry;
      if (left_in_entry < points_per_lane - p) next = Pose<T>(quat, trans, ++entry);
    }
    pose.apply(&own[3 * p], &own[3 * p]);
  }
  slot = own;
  __syncwarp();

  for (int i = 0; i < 3; ++i) reinterpret_cast<Vector*>(out + 3 * start)[i * lanes + lane] = tile[i * lanes + lane];
}
