// A warp's matrix instructions: mma, wmma, ldmatrix, stmatrix and movmatrix.
#include <cstring>

#include "device/host/ptx/instructions/fragment.hpp"

namespace kiln::ptx {
namespace {

using Role = Fragment::Role;

/// Emits an instruction that all 32 lanes run together.
template <class Work>
void emit_for_warp(Decoder& d, const Work& work) {
  d.ignore("sync aligned");
  d.emit([work](Warp& warp, Lanes lanes) {
    if (warp.converge(lanes)) work(warp);
  });
}

/// The types are those of D, A, B and C.
void emit_matrix_product(Decoder& d, const MatrixShape& shape, const std::array<Type, 4>& types) {
  d.ignore("row col rn");
  const bool saturates = d.take("satfinite");
  const auto input = [&](size_t i, Role role) {
    return Fragment(d, role, shape, types.at(i),
                    d.sources(d.operand(i), std::max(types.at(i).bytes(), 4U), types.at(i).bits > 16));
  };
  const Fragment a = input(1, Role::a);
  const Fragment b = input(2, Role::b);
  const Fragment c = input(3, Role::sums);
  const Fragment result(d, Role::sums, shape, types[0], d.destinations(d.operand(0), std::max(types[0].bytes(), 4U)));
  emit_for_warp(d, [=](Warp& warp) {
    auto& [left, right, sums] = warp.block.cluster->matrices;
    a.gather(warp, left);
    b.gather(warp, right);
    c.gather(warp, sums);
    multiply_add(shape, left, right, sums);
    result.scatter(warp, sums, saturates);
  });
}

void decode_mma(Decoder& d) {
  const MatrixShape shape = take_shape(d);
  emit_matrix_product(d, shape, {d.type(), d.type(), d.type(), d.type()});
}

void decode_wmma_product(Decoder& d, const MatrixShape& shape) {
  const Type result = d.type();
  const Type second = d.type();
  // For halves it names only the types of the sums.
  const std::optional<Type> third = d.take_type();
  const Type half = *find_type("f16");
  emit_matrix_product(d, shape,
                      third ? std::array{result, second, *third, d.type()} : std::array{result, half, half, second});
}

void decode_wmma_access(Decoder& d, const MatrixShape& shape, bool stores) {
  const auto role = static_cast<Role>(std::min<size_t>(d.require_one("a b c d"), 2));
  // Whether the fragment's rows are contiguous in memory. Those of B are the matrix's columns.
  const bool is_by_rows = (d.require_one("row col") == 0) != (role == Role::b);
  const Reference reference = d.reference(d.operand(stores ? 0 : 1), d.take_window());
  const Type type = d.type();
  const uint32_t word = std::max(type.bytes(), 4U);
  const Fragment fragment(d, role, shape, type,
                          stores ? d.sources(d.operand(1), word, type.bits > 16) : d.destinations(d.operand(0), word));
  const Slot strides = d.source(d.operand_or(2, number(is_by_rows ? fragment.columns : fragment.rows)));
  const uint32_t bytes = std::max(type.bytes(), 1U);
  // What a GPU moves at once: a row of ldmatrix, or a lane's run. CUDA asks for more, which many kernels do without.
  const bool uses_ldmatrix = reference.window == shared_window && type.bits == 16 && role != Role::sums;
  const uint32_t alignment = uses_ldmatrix ? 16 : is_by_rows ? fragment.run() * type.bits / 8 : bytes;
  emit_for_warp(d, [=](Warp& warp) {
    const uint64_t stride = warp.narrow[strides][0];
    const Address start = warp.address(reference, 0);
    for (const Address line : {start, start + stride * type.bits / 8}) warp.place(0, line, bytes, alignment, stores);
    fragment.for_each([&](Slot slot, uint32_t lane, uint32_t shift, uint64_t row, uint64_t column) {
      const uint64_t bit = (is_by_rows ? row * stride + column : column * stride + row) * type.bits;
      const Place place = warp.place(lane, start + bit / 8, bytes, bytes, stores);
      uint64_t value = stores ? warp.word(slot, word, lane) >> shift : 0;
      if (stores) return warp.write(warp.access(lane), place, &value, bytes);
      warp.read(warp.access(lane), place, &value, bytes);
      if (word == 8) {
        warp.wide[slot][lane] = value;
      } else {
        uint32_t& held = warp.narrow[slot][lane];
        held = (shift == 0 ? 0 : held) | (value >> bit % 8 & ((uint64_t{1} << type.bits) - 1)) << shift;
      }
    });
    if (warp.grid.races) Races::sync_lanes(warp, all_lanes);
  });
}

void decode_wmma(Decoder& d) {
  const MatrixShape shape = take_shape(d);
  const size_t kind = d.require_one("load store mma");
  kind == 2 ? decode_wmma_product(d, shape) : decode_wmma_access(d, shape, kind == 1);
}

/// A register that holds an 8 x 8 matrix of 16-bit elements has its rows in order.
constexpr size_t side = 8;
using SmallMatrix = std::array<std::array<uint16_t, side>, side>;

void transpose(SmallMatrix& matrix) {
  for (size_t row = 0; row < side; ++row) {
    for (size_t column = 0; column < row; ++column) std::swap(matrix[row][column], matrix[column][row]);
  }
}

/// Each eight lanes give the addresses of one matrix's rows.
template <bool Stores>
void decode_matrix_access(Decoder& d) {
  d.require_one("m8n8");
  d.require_one("b16");
  const size_t count = size_t{1} << d.require_one("x1 x2 x4");
  const bool transposes = d.take("trans");
  const Reference reference = d.reference(d.operand(Stores ? 0 : 1), d.take_window());
  const std::vector<Slot> slots = Stores ? d.sources(d.operand(1)) : d.destinations(d.operand(0));
  if (slots.size() != count) d.refuse();
  emit_for_warp(d, [=](Warp& warp) {
    std::array<SmallMatrix, 4> matrices{};
    for (size_t i = 0; Stores && i < count; ++i) {
      std::memcpy(&matrices[i], warp.narrow[slots[i]].data(), sizeof(SmallMatrix));
      if (transposes) transpose(matrices[i]);
    }
    for (uint32_t lane = 0; lane < count * side; ++lane) {
      auto& row = matrices[lane / side][lane % side];
      const Place place = warp.place(lane, warp.address(reference, lane), sizeof row, sizeof row, Stores);
      Stores ? warp.write(warp.access(lane), place, &row, sizeof row)
             : warp.read(warp.access(lane), place, &row, sizeof row);
    }
    for (size_t i = 0; !Stores && i < count; ++i) {
      if (transposes) transpose(matrices[i]);
      std::memcpy(warp.narrow[slots[i]].data(), &matrices[i], sizeof(SmallMatrix));
    }
    if (warp.grid.races) Races::sync_lanes(warp, all_lanes);
  });
}

void decode_matrix_move(Decoder& d) {
  d.ignore("m8n8 trans b16");
  const Slot from = d.source(d.operand(1));
  emit_for_warp(d, [from, to = d.destination(d.operand(0))](Warp& warp) {
    SmallMatrix matrix;
    std::memcpy(&matrix, warp.narrow[from].data(), sizeof matrix);
    transpose(matrix);
    std::memcpy(warp.narrow[to].data(), &matrix, sizeof matrix);
  });
}

}  // namespace

void add_matrix_instructions(InstructionTable& table) {
  table["mma"] = decode_mma;
  table["wmma"] = decode_wmma;
  table["ldmatrix"] = decode_matrix_access<false>;
  table["stmatrix"] = decode_matrix_access<true>;
  table["movmatrix"] = decode_matrix_move;
}

}  // namespace kiln::ptx
