// y = x w^T on Hopper's tensor cores. Each block stays on its SM and takes one tile of y after another. One thread
// loads the operands through tensor maps, running ahead into the next tile, while warpgroups multiply and write.
#include <kiln/cluster_sum.cuh>
#include <kiln/math.cuh>
#include <kiln/tma.cuh>
#include <kiln/wgmma.cuh>

#include "results.cuh"

struct __half;
template <class T>
constexpr kiln::Input input_of = sizeof(T) == 1 ? kiln::Input::e4m3 : kiln::Input::bf16;
template <>
constexpr kiln::Input input_of<__half> = kiln::Input::f16;

constexpr int step_bytes = 128;  // of each row

/// A block's tile is Rows x Columns. A cluster is `Down` or `Across` tiles, whose blocks each load a part of the
/// operand that they share. Or it is one tile, whose steps are dealt out to `Splits` blocks. Results are written
/// `Stretch` columns at a time.
template <int Rows, int Columns, int Down, int Across, int Splits, int Stages, int Stretch>
struct Tiling {
  static_assert((Down > 1) + (Across > 1) + (Splits > 1) <= 1);
  static constexpr int rows = Rows, columns = Columns, stretch = Stretch;
  static constexpr int sharers = Down * Across, splits = Splits, cluster = sharers * Splits;
  static constexpr int warpgroups = Rows / kiln::warpgroup_rows;
  static constexpr int threads = (warpgroups + 1) * kiln::warpgroup_size;

  struct Stage {
    unsigned char x[Rows][step_bytes];
    unsigned char w[Columns][step_bytes];
  };

  struct Memory {
    kiln::Ring<Stage, Stages> ring;
    alignas(16) unsigned results[Rows][Stretch / 2 + 4];  ///< for `PendingResults`
  };

  /// This block's rank among those that split a tile. It takes that step along K, and then one in every `Splits`.
  __device__ __forceinline__ static int first_step() { return blockIdx.x % Splits; }

  /// Calls `visit(rows, columns)` for each of this block's tiles. They go down a few rows of tiles at a time,
  /// so that those being worked on share their operands in L2.
  template <class Visit>
  __device__ __forceinline__ static void for_each_tile(int m, int n, Visit visit) {
    constexpr int band = 16 / Down;
    const int down = kiln::ceil_div(m, Rows * Down), across = kiln::ceil_div(n, Columns * Across);
    const int rank = blockIdx.x % cluster;
    for (int tile = blockIdx.x / cluster; tile < down * across; tile += gridDim.x / cluster) {
      const int top = tile / (band * across) * band, height = min(band, down - top), place = tile - top * across;
      visit(Span::of_tile((top + place % height) * Down + rank % Down, Rows, m),
            Span::of_tile(place / height * Across + rank % Across, Columns, n));
    }
  }

  __device__ __forceinline__ static void load_all(Memory& memory, const CUtensorMap& x, const CUtensorMap& w, int m,
                                                  int n, int k, int step_depth) {
    const kiln::CachePolicy x_policy(n <= Columns * Across), w_policy(m <= Rows * Down);
    int step = 0;
    for_each_tile(m, n, [&](Span rows, Span columns) {
      for (int depth = first_step() * step_depth; depth < k; depth += Splits * step_depth, ++step) {
        Stage& stage = memory.ring.take_empty(step);
        kiln::Barrier& filled = memory.ring.filled_at(step);
        load<Down>(stage.w, w, columns, depth, w_policy, filled);
        load<Across>(stage.x, x, rows, depth, x_policy, filled);
        filled.arrive_after_copies((rows.count + columns.count) * step_bytes);
      }
    });
  }

 private:
  template <int Sharers>
  __device__ __forceinline__ static void load(unsigned char (*to)[step_bytes], const CUtensorMap& map, Span span,
                                              int depth, kiln::CachePolicy policy, kiln::Barrier& filled) {
    if constexpr (Sharers == 1) {
      kiln::load_box(to, map, span.first, depth, policy, filled);
    } else {
      const int own = blockIdx.x % Sharers * (span.count / Sharers);
      kiln::multicast_box(to + own, map, span.first + own, depth, policy, filled, Sharers);
    }
  }
};

template <kiln::Input Type, bool Adds, int Columns>
__device__ __forceinline__ void start_products(kiln::Accumulator<Columns>& sums, kiln::Descriptor x,
                                               kiln::Descriptor w) {
  sums.begin();
  sums.template multiply<Type, Adds>(x, w);
#pragma unroll
  for (int bytes = 32; bytes < step_bytes; bytes += 32) sums.template multiply<Type>(x.after(bytes), w.after(bytes));
}

/// Tensor cores keep only about 14 bits of a sum of fp8 products, so each step's are added up by ordinary arithmetic.
template <int Columns>
__device__ __forceinline__ void add_fp8_step(kiln::Accumulator<Columns>& sums, kiln::Descriptor x, kiln::Descriptor w) {
  constexpr int width = Columns < 128 ? Columns : 128, fragments = width / kiln::fragment_side;
#pragma unroll
  for (int part = 0; part < Columns / width; ++part) {
    kiln::Accumulator<width> partial;
    start_products<kiln::Input::e4m3, false>(partial, x, w.after(part * width * step_bytes));
    partial.finish();
#pragma unroll
    for (int k = 0; k < 8 * fragments; ++k)
      sums.fragments[part * fragments + k / 8].elements[k % 8] += partial.fragments[k / 8].elements[k % 8];
  }
}

/// `Aligned` says that each row of y starts at a multiple of 16 bytes.
template <class T, class Result, bool Aligned, int... Shape>
__global__ void __launch_bounds__(Tiling<Shape...>::threads, 1)
    linear(const __grid_constant__ CUtensorMap x, const __grid_constant__ CUtensorMap w, Result* y, int m, int n,
           int k) {
  using Tiles = Tiling<Shape...>;
  extern __shared__ __align__(1024) unsigned char linear_memory[];
  auto& memory = *reinterpret_cast<typename Tiles::Memory*>(linear_memory);
  constexpr int step_depth = step_bytes / sizeof(T);
  constexpr int loader = Tiles::warpgroups * kiln::warpgroup_size;

  if (threadIdx.x == loader) kiln::prefetch(w), kiln::prefetch(x);
  if (threadIdx.x == 0) memory.ring.init(4 * Tiles::warpgroups * Tiles::sharers);
  Tiles::cluster > 1 ? kiln::cluster_sync_relaxed() : __syncthreads();

  if (const int warpgroup = kiln::warp_index() / 4; warpgroup == Tiles::warpgroups) {
    if constexpr (Tiles::warpgroups > 1) kiln::give_up_registers<40>();
    if (threadIdx.x == loader) {
      cudaGridDependencySynchronize();
      Tiles::load_all(memory, x, w, m, n, k, step_depth);
    }
    __syncwarp();
  } else {
    if constexpr (Tiles::warpgroups > 1) kiln::take_registers<232>();
    constexpr kiln::Input type = input_of<T>;
    PendingResults<type, Aligned, Tiles::columns, Tiles::stretch> results(memory.results,
                                                                          reinterpret_cast<unsigned short*>(y), n);
    int step = 0;
    Tiles::for_each_tile(m, n, [&](Span rows, Span columns) {
      kiln::Accumulator<Tiles::columns> sums;
      const int first_depth = Tiles::first_step() * step_depth;
#pragma unroll 1
      for (int depth = first_depth; depth < k; depth += Tiles::splits * step_depth, ++step) {
        const auto& stage = memory.ring.acquire(step);
        const auto left = kiln::Descriptor::swizzled(stage.x[warpgroup * kiln::warpgroup_rows]);
        const auto right = kiln::Descriptor::swizzled(stage.w);
        if constexpr (type == kiln::Input::e4m3) {
          add_fp8_step(sums, left, right);
          memory.ring.template release<Tiles::sharers>(step);
        } else {
          start_products<type, true>(sums, left, right);
          sums.finish_previous();
          if (depth > first_depth) memory.ring.template release<Tiles::sharers>(step - 1);
          // The warpgroups take turns, so that one of them is always multiplying.
          if (depth / step_depth % 4 == 1 + 2 * warpgroup) results.store_one();
        }
      }
      if constexpr (type != kiln::Input::e4m3) sums.finish(), memory.ring.template release<Tiles::sharers>(step - 1);
      if constexpr (Tiles::splits > 1) {
        kiln::add_across_cluster<Tiles::splits, 1, loader>(sums, Tiles::first_step(), &memory + 1);
        if (Tiles::first_step() > 0) return;
      }
      results.take(sums, rows, columns);
      // The partial sums of fp8 leave no registers for results to wait in.
      if constexpr (type == kiln::Input::e4m3) results.store_all();
    });
    results.store_all();
    if constexpr (Aligned) kiln::wait_for_stores_to_read();
  }
  // The other blocks arrive at this one's barriers until they are done.
  if constexpr (Tiles::sharers > 1) kiln::cluster_sync_relaxed();
}

/// Copies x and then w into rows that start at multiples of 16 bytes, as a tensor map needs. A warp takes a piece of a
/// row, in which each lane has `Count` runs of `Width` elements. `Width` must divide k.
template <class T, int Width, int Count>
__global__ void align_rows(const T* __restrict__ x, const T* __restrict__ w, T* __restrict__ aligned, int m, int n,
                           int k, long long stride) {
  using Run = kiln::Vector<T, Width>;
  cudaTriggerProgrammaticLaunchCompletion();
  const int runs = k / Width, pieces = kiln::ceil_div(runs, Count * kiln::warp_size);
  const unsigned warp = blockIdx.x * blockDim.y + threadIdx.y;
  const long long row = warp / pieces;
  if (row >= m + n) return;
  const int first = warp % pieces * Count * kiln::warp_size + threadIdx.x;
  const Run* from = reinterpret_cast<const Run*>(row < m ? x + row * k : w + (row - m) * k);
  Run* to = reinterpret_cast<Run*>(aligned + row * stride);
  // All the loads start before the first store has to wait for its own.
  Run held[Count];
#pragma unroll
  for (int i = 0; i < Count; ++i) held[i] = from[min(first + i * kiln::warp_size, runs - 1)];
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    if (const int j = first + i * kiln::warp_size; j < runs) to[j] = held[i];
  }
}
