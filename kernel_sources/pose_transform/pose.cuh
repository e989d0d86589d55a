#pragma once

#include <kiln/math.cuh>
#include <kiln/real.cuh>

/// A rotation followed by a translation, in the type to compute in.
template <class T>
struct Pose {
  using Real = kiln::Real<T>;
  Real rotation[3][3];
  Real translation[3];

  /// The pose of one batch entry, from a quaternion (w, x, y, z). One that is shorter than 1e-8 gives no rotation
  /// matrix.
  __device__ __forceinline__ Pose(const T* quat, const T* trans, long long entry) {
    const T* q = quat + 4 * entry;
    Real w = kiln::load(q[0]), x = kiln::load(q[1]), y = kiln::load(q[2]), z = kiln::load(q[3]);
    // A huge one is scaled down first, so that its squares cannot overflow.
    constexpr Real huge = sizeof(Real) == 4 ? 1e15 : 1e150;
    constexpr Real tiny = sizeof(Real) == 4 ? 1e-21 : 1e-156;
    const Real shrink = fabs(w) + fabs(x) + fabs(y) + fabs(z) > huge ? tiny : Real(1);
    w *= shrink, x *= shrink, y *= shrink, z *= shrink;
    // R is quadratic in q, so dividing q by max(|q|, 1e-8) needs no square root.
    const Real s = 2 * kiln::reciprocal(fmax(w * w + x * x + y * y + z * z, Real(1e-16)));

    const Real r[3][3] = {{1 - s * (y * y + z * z), s * (x * y - w * z), s * (x * z + w * y)},
                          {s * (x * y + w * z), 1 - s * (x * x + z * z), s * (y * z - w * x)},
                          {s * (x * z - w * y), s * (y * z + w * x), 1 - s * (x * x + y * y)}};
    for (int i = 0; i < 3; ++i) {
      for (int j = 0; j < 3; ++j) rotation[i][j] = r[i][j];
      translation[i] = kiln::load(trans[3 * entry + i]);
    }
  }

  /// out = R point + t. The two may be the same three elements.
  __device__ __forceinline__ void apply(const T* point, T* out) const {
    const Real x = kiln::load(point[0]), y = kiln::load(point[1]), z = kiln::load(point[2]);
    for (int i = 0; i < 3; ++i) {
      kiln::store(out[i], translation[i] + rotation[i][0] * x + rotation[i][1] * y + rotation[i][2] * z);
    }
  }
};

/// The batch entry that a point belongs to. Dividing in 64 bits is several times slower, so it is avoided if it can be.
__device__ __forceinline__ long long entry_of(long long point, long long points_per_entry) {
  if ((point | points_per_entry) >> 32 != 0) return point / points_per_entry;
  return static_cast<unsigned>(point) / static_cast<unsigned>(points_per_entry);
}
