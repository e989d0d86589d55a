// Matrices that are spread over a warp's registers, and their products.
#pragma once

#include "device/host/ptx/decoder.hpp"

namespace kiln::ptx {

struct MatrixShape {
  uint32_t m = 0;
  uint32_t n = 0;
  uint32_t k = 0;
};

/// From a modifier such as m16n8k16.
MatrixShape take_shape(Decoder& d);

/// Row-major. Every type that tensor cores take is exact in a double.
using Matrix = std::vector<double>;

/// Each layout is made of tiles of 8 rows. In a tile, four neighbouring lanes share a row, and each has a run of it.
class Fragment {
 public:
  /// A is M x K, and B is taken as N x K.
  enum class Role { a, b, sums };

  Fragment(Decoder& d, Role role, const MatrixShape& shape, const Type& type, std::vector<Slot> slots);

  /// Calls `visit(slot, lane, shift, row, column)` for each element that the registers hold.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const Element& element : elements_) {
      for (uint32_t lane = 0; lane < warp_size; ++lane) {
        visit(element.slot, lane, element.shift, element.row + lane / 4, element.column + lane % 4 * run_);
      }
    }
  }

  /// How many neighbouring elements of a row each lane has.
  [[nodiscard]] uint32_t run() const { return run_; }

  /// B comes out as K x N.
  void gather(const Warp& warp, Matrix& matrix) const;
  /// Sums in float are cut towards zero, as tensor cores do. Integers wrap, unless it `saturates`.
  void scatter(Warp& warp, const Matrix& matrix, bool saturates) const;

  Role role;
  Type type;
  std::vector<Slot> slots;
  uint32_t rows;
  uint32_t columns;

 private:
  /// Of lane 0.
  struct Element {
    Slot slot;
    uint32_t shift;
    uint32_t row;
    uint32_t column;
  };

  uint32_t run_;
  std::vector<Element> elements_;
};

/// Widens the element at the same place in each of `count` words.
void widen_words(const Type& type, const uint32_t* words, uint32_t shift, size_t count, double* values);

/// Adds a b to the sums, in the order of the depth.
void multiply_add(const MatrixShape& shape, const Matrix& a, const Matrix& b, Matrix& sums);

}  // namespace kiln::ptx
