// Two ways to fill a block's ring with the operands of its tiles.
#pragma once

#include <kiln/tma.cuh>

#include "tiling.cuh"

template <int Sharers>
__device__ __forceinline__ void load_span(unsigned char (*to)[step_bytes], const CUtensorMap& map, Span span, int depth,
                                          kiln::CachePolicy policy, kiln::Barrier& filled) {
  if constexpr (Sharers == 1) {
    kiln::load_box(to, map, span.first, depth, policy, filled);
  } else {
    const int own = blockIdx.x % Sharers * (span.count / Sharers);
    kiln::multicast_box(to + own, map, span.first + own, depth, policy, filled, Sharers);
  }
}

/// For one thread.
template <class T, class Tiles>
__device__ __forceinline__ void load_through_maps(const Tiles& tiles, const CUtensorMap& x, const CUtensorMap& w) {
  const kiln::CachePolicy x_policy(tiles.wide == 1), w_policy(tiles.tall == 1);
  const int steps = tiles.own_steps();
  int step = 0;
  tiles.for_each_tile([&](Span rows, Span columns) {
    for (int i = 0; i < steps; ++i, ++step) {
      auto& stage = Tiles::ring().take_empty(step);
      kiln::Barrier& filled = Tiles::ring().filled_at(step);
      const int depth = Tiles::first_byte(i) / sizeof(T);
      load_span<Tiles::down>(stage.w, w, columns, depth, w_policy, filled);
      load_span<Tiles::across>(stage.x, x, rows, depth, x_policy, filled);
      filled.arrive_after_copies((rows.count + columns.count) * step_bytes);
    }
  });
}

/// One step of a few rows, on its way through a warp's registers. A lane has four bytes of each row, and reads them as
/// one `Unit` or two.
template <class Unit>
class Piece {
 public:
  static constexpr int rows = 32;

  /// How many make up a step of a tile.
  __device__ __forceinline__ static int count(Axis axis) { return kiln::ceil_div(axis.side, rows); }

  /// What lies beyond `rows_left` and `bytes_left` becomes zeros.
  __device__ __forceinline__ Piece(const unsigned char* from, unsigned row_bytes, int rows_left, int bytes_left) {
    from += own_byte();
#pragma unroll
    for (int row = 0; row < rows; ++row, from += row_bytes) {
      // Otherwise the compiler works out each row's address by a long multiplication.
      asm("" : "+l"(from));
#pragma unroll
      for (int i = 0; i < Word::size; ++i) {
        const int present = own_byte() + i * int{sizeof(Unit)} < bytes_left ? rows_left : 0;
        words_[row][i] = row < present ? __ldg(reinterpret_cast<const Unit*>(from) + i) : 0;
      }
    }
  }

  /// As a tensor map with `swizzle: 128` would.
  __device__ __forceinline__ void put(unsigned char (*to)[step_bytes]) const {
#pragma unroll
    for (int row = 0; row < rows; ++row) reinterpret_cast<Word&>(to[row][own_byte() ^ row % 8 * 16]) = words_[row];
  }

 private:
  using Word = kiln::Vector<Unit, 4 / sizeof(Unit)>;

  __device__ __forceinline__ static int own_byte() { return threadIdx.x % kiln::warp_size * sizeof(Word); }

  Word words_[rows];
};

/// For `Warps` warps, which take the pieces in turn so that several steps are on their way at once. The ring must have
/// room for a piece from each.
template <class Unit, int Warps, class Tiles>
__device__ __forceinline__ void load_by_warps(const Tiles& tiles, const unsigned char* x, const unsigned char* w) {
  const unsigned w_pieces = Piece<Unit>::count(tiles.n), pieces = w_pieces + Piece<Unit>::count(tiles.m);
  const int steps = tiles.own_steps(), row_bytes = tiles.row_bytes;
  unsigned first_step = 0, turn = kiln::warp_index() - Tiles::multipliers / kiln::warp_size;
  tiles.for_each_tile([&](Span rows, Span columns) {
    for (; turn < steps * pieces; turn += Warps) {
      const int index = turn % pieces, step = first_step + turn / pieces, byte = Tiles::first_byte(turn / pieces);
      const bool is_w = index < w_pieces;
      const Span span = is_w ? columns : rows;
      const int top = (is_w ? index : index - w_pieces) * Piece<Unit>::rows;
      const Piece<Unit> piece((is_w ? w : x) + static_cast<long long>(span.first + top) * row_bytes + byte, row_bytes,
                              span.count - top, row_bytes - byte);
      auto& stage = Tiles::ring().take_empty(step);
      piece.put((is_w ? stage.w : stage.x) + top);
      Tiles::ring().fill(step);
    }
    turn -= steps * pieces, first_step += steps;
  });
}
