// The way from global to shared memory for one side of a matrix product.
#pragma once

#include <kiln/vector.cuh>

namespace kiln {

/// Which axis of an operand is the contiguous one.
enum class Along { depth, extent };

/// A slab of an operand in shared memory. The padding spreads a transposing store over the banks.
template <class T, int Extent, int Depth>
struct alignas(16) Slab {
  T at[Depth][Extent + Vector<T>::size];
};

/// Reads an operand a slab at a time, through registers, in vectors of `Width` elements. The contiguous axis and the
/// stride must be multiples of that.
template <class T, int Extent, int Depth, int Threads, Along Contiguous, int Width>
class Operand {
 public:
  /// `data` is the tile's first element, and `extent` is how far the matrix goes on from there. Beyond that its edge is
  /// read again, which only reaches results that are not stored.
  __device__ __forceinline__ Operand(const T* data, long long stride, int extent)
      : depth_stride_(along_depth ? 1 : stride) {
#pragma unroll
    for (int c = 0; c < count; ++c) {
      from_[c] = along_depth ? data + min(place(c), extent - 1) * stride + level(c)
                             : data + level(c) * stride + min(place(c), extent - Width);
    }
  }

  /// Starts to load the first slab, of which only `depth` levels are wanted: the rest are zeros.
  __device__ __forceinline__ void fetch_first(int depth) {
#pragma unroll
    for (int c = 0; c < count; ++c) {
      held_[c] = {};
      if (level(c) < depth) held_[c] = *reinterpret_cast<const Piece*>(from_[c]);
    }
  }

  /// Starts to load a whole slab.
  __device__ __forceinline__ void fetch(int first_level) {
#pragma unroll
    for (int c = 0; c < count; ++c) held_[c] = *reinterpret_cast<const Piece*>(from_[c] + first_level * depth_stride_);
  }

  __device__ __forceinline__ void put(Slab<T, Extent, Depth>& slab) const {
#pragma unroll
    for (int c = 0; c < count; ++c) {
      if constexpr (along_depth) {
#pragma unroll
        for (int k = 0; k < Width; ++k) slab.at[level(c) + k][place(c)] = held_[c][k];
      } else {
        reinterpret_cast<Piece&>(slab.at[level(c)][place(c)]) = held_[c];
      }
    }
  }

 private:
  using Piece = Vector<T, Width>;
  static constexpr bool along_depth = Contiguous == Along::depth;
  static constexpr int count = Extent * Depth / Width / Threads;
  /// Neighbouring lanes read one 32-byte sector along the depth, or else a whole line of the slab.
  static constexpr int run = along_depth ? 32 / sizeof(T) : Extent;
  static_assert(count * Width * Threads == Extent * Depth, "a slab must divide evenly among the threads");
  static_assert(!along_depth || Depth % run == 0, "a slab must be a multiple of 32 bytes deep");
  static_assert(Threads * Width % run == 0, "the threads must take whole runs");

  /// Where a thread's piece c lies along the extent, and along the depth.
  __device__ __forceinline__ static int place(int c) { return along_depth ? line(c) % Extent : within_run(); }
  __device__ __forceinline__ static int level(int c) {
    return along_depth ? line(c) / Extent * run + within_run() : line(c);
  }
  __device__ __forceinline__ static unsigned within_run() { return threadIdx.x * Width % run; }
  __device__ __forceinline__ static unsigned line(int c) {
    return threadIdx.x % Threads * Width / run + c * (Threads * Width / run);
  }

  long long depth_stride_;
  const T* from_[count];
  Piece held_[count];
};

}  // namespace kiln
