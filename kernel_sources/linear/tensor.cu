// y = x w^T on Hopper's tensor cores. Each block stays on its SM and takes one tile of y after another. Its first
// warpgroups multiply and write, while the rest load the operands, running ahead into the next tile.
#include <kiln/cluster_sum.cuh>

#include "loaders.cuh"
#include "results.cuh"

struct __half;
template <class T>
constexpr kiln::Input input_of = sizeof(T) == 1 ? kiln::Input::e4m3 : kiln::Input::bf16;
template <>
constexpr kiln::Input input_of<__half> = kiln::Input::f16;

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

/// Adds the products of these steps of the ring, and calls `meanwhile` now and then while the tensor cores are busy.
template <class Tiles, kiln::Input Type, class Work>
__device__ __forceinline__ void accumulate(kiln::Accumulator<Tiles::columns>& sums, int first, int end,
                                           Work meanwhile) {
  auto& ring = Tiles::ring();
  const int warpgroup = kiln::warp_index() / 4;
#pragma unroll 1
  for (int step = first; step < end; ++step) {
    const auto& stage = ring.acquire(step);
    const auto left = kiln::Descriptor::swizzled(stage.x[warpgroup * kiln::warpgroup_rows]);
    const auto right = kiln::Descriptor::swizzled(stage.w);
    if constexpr (Type == kiln::Input::e4m3) {
      add_fp8_step(sums, left, right);
      ring.template release<Tiles::sharers>(step);
    } else {
      start_products<Type, true>(sums, left, right);
      sums.finish_previous();
      if (step > first) ring.template release<Tiles::sharers>(step - 1);
      // The warpgroups take turns, so that one of them is always multiplying.
      if ((step - first) % 4 == 1 + 2 * warpgroup) meanwhile();
    }
  }
  if constexpr (Type != kiln::Input::e4m3) sums.finish(), ring.template release<Tiles::sharers>(end - 1);
}

/// `Aligned` says that each row of y starts at a multiple of 16 bytes.
template <class T, bool Aligned, class Tiles>
__device__ __forceinline__ void multiply_tiles(const Tiles& tiles, unsigned short* y) {
  constexpr kiln::Input type = input_of<T>;
  const int steps = tiles.own_steps(), n = tiles.n.extent;
  void* room = &Tiles::ring() + 1;
  int step = 0;
  if constexpr (Tiles::stretch == 0) {
    tiles.for_each_tile([&](Span rows, Span columns) {
      kiln::Accumulator<Tiles::columns> sums;
      accumulate<Tiles, type>(sums, step, step + steps, [] {});
      step += steps;
      unsigned short* corner = y + static_cast<long long>(rows.first) * n + columns.first;
      const auto store = [&](float sum, int i, int j) {
        if (rows.stores(i) && columns.stores(j)) corner[i * n + j] = rounded_pair<type>(sum, 0);
      };
      kiln::for_each_cluster_sum<Tiles::splits, Tiles::multipliers>(sums, Tiles::split_rank(), room, store);
    });
  } else {
    PendingResults<type, Aligned, Tiles::columns, Tiles::stretch> results(room, y, n);
    tiles.for_each_tile([&](Span rows, Span columns) {
      kiln::Accumulator<Tiles::columns> sums;
      accumulate<Tiles, type>(sums, step, step + steps, [&] { results.store_one(); });
      step += steps;
      results.take(sums, rows, columns);
      // The partial sums of fp8 leave no registers for results to wait in.
      if constexpr (type == kiln::Input::e4m3) results.store_all();
    });
    results.store_all();
    if constexpr (Aligned) kiln::wait_for_stores_to_read();
  }
}

template <class T, class Result, bool Aligned, int... Shape>
__global__ void __launch_bounds__(Tiling<Shape...>::multipliers + kiln::warpgroup_size, 1)
    linear(const __grid_constant__ CUtensorMap x, const __grid_constant__ CUtensorMap w, Result* y,
           Tiling<Shape...> tiles) {
  using Tiles = Tiling<Shape...>;
  const bool is_loader = threadIdx.x == Tiles::multipliers;
  if (is_loader) kiln::prefetch(w), kiln::prefetch(x);
  Tiles::start(1);
  if (kiln::warp_index() / 4 == Tiles::warpgroups) {
    if constexpr (Tiles::warpgroups > 1) kiln::give_up_registers<40>();
    if (is_loader) {
      cudaGridDependencySynchronize();
      load_through_maps<T>(tiles, x, w);
    }
    __syncwarp();
  } else {
    if constexpr (Tiles::warpgroups > 1) kiln::take_registers<232>();
    multiply_tiles<T, Aligned>(tiles, reinterpret_cast<unsigned short*>(y));
  }
  // The other blocks arrive at this one's barriers until they are done.
  if constexpr (Tiles::sharers > 1) kiln::cluster_sync_relaxed();
}

/// For rows that a tensor map cannot take. Their length must be a multiple of `Unit`.
template <class T, class Result, class Unit, int Threads, bool Aligned, int... Shape>
__global__ void __launch_bounds__(Threads, 1)
    linear_unaligned(const T* x, const T* w, Result* y, Tiling<Shape...> tiles) {
  using Tiles = Tiling<Shape...>;
  static_assert(Tiles::sharers == 1);
  Tiles::start(Piece<Unit>::count(tiles.m) + Piece<Unit>::count(tiles.n));
  if (kiln::warp_index() / 4 >= Tiles::warpgroups) {
    load_by_warps<Unit, (Threads - Tiles::multipliers) / kiln::warp_size>(
        tiles, reinterpret_cast<const unsigned char*>(x), reinterpret_cast<const unsigned char*>(w));
  } else {
    multiply_tiles<T, Aligned>(tiles, reinterpret_cast<unsigned short*>(y));
  }
}
