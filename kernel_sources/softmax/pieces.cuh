// A row as pieces that each take one load, and the two things that are done with a piece.
#pragma once

#include <kiln/vector.cuh>

#include "normaliser.cuh"

/// The aligned vectors of a row lie from `head` to `tail`.
template <class T>
struct RowEnds {
  int head;
  int tail;

  /// The row has n elements, from element `start` of its tensor.
  __device__ __forceinline__ RowEnds(long long start, int n)
      : head(min(static_cast<int>(-start & (kiln::Vector<T>::size - 1)), n)),
        tail(n - (n - head) % kiln::Vector<T>::size) {}
};

/// Calls `visit(i, piece)` for this thread's pieces of a row: aligned vectors, and single elements at either end.
template <int Threads, class T, class Visit>
__device__ __forceinline__ void for_each_piece(const T* row, long long start, int n, Visit visit) {
  using Vector = kiln::Vector<T>;
  using Single = kiln::Vector<T, 1>;
  constexpr int in_flight = 4;
  constexpr int step = Threads * Vector::size;
  const auto [head, tail] = RowEnds<T>(start, n);
  const int own = threadIdx.x;

  if (own < head) visit(own, Single{row[own]});
  if (tail + own < n) visit(tail + own, Single{row[tail + own]});
  for (int i = head + own * Vector::size; i < tail; i += in_flight * step) {
    Vector pieces[in_flight];
#pragma unroll
    for (int p = 0; p < in_flight; ++p) {
      if (i + p * step < tail) pieces[p] = *reinterpret_cast<const Vector*>(row + i + p * step);
    }
#pragma unroll
    for (int p = 0; p < in_flight; ++p) {
      if (i + p * step < tail) visit(i + p * step, pieces[p]);
    }
  }
}

struct Scan {
  Normaliser& part;

  template <class Piece>
  __device__ __forceinline__ void operator()(int, const Piece& piece) const {
    float largest = lowest;
    for (const auto& element : piece.element) largest = fmaxf(largest, kiln::load(element));
    part.raise_to(largest);
    for (const auto& element : piece.element) part.sum += exponential(kiln::load(element) - part.largest);
  }
};

template <class T>
struct Write {
  T* row;
  float largest;
  float scale;

  template <class Piece>
  __device__ __forceinline__ void operator()(int i, Piece piece) const {
    for (T& element : piece.element) kiln::store(element, exponential(kiln::load(element) - largest) * scale);
    *reinterpret_cast<Piece*>(row + i) = piece;
  }
};
