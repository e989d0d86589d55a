// A warpgroup's asynchronous product. Each warp computes its own 16 rows at once, and holds them back until the wait.
#include "device/host/ptx/instructions/fragment.hpp"
#include "device/host/ptx/tensor_map.hpp"

namespace kiln::ptx {
namespace {

constexpr uint32_t warpgroup_warps = 4;
constexpr uint32_t warp_rows = 16;
/// A row of a core matrix, and the whole depth of an instruction.
constexpr uint32_t core_bytes = 16;
constexpr uint32_t depth_bytes = 32;

/// What an accumulator holds in place of a result. It is NaN as a float and as two halves, whatever its number.
constexpr uint32_t pending_mark = 0xffc0'7e00;
constexpr uint32_t pending_numbers = 1 << 15;

constexpr uint32_t mark_of(uint32_t number) { return pending_mark | (number & 0x1ff) | (number >> 9 & 0x3f) << 16; }

/// The place among the pending results of the one that a register stands for.
std::optional<uint32_t> pending_in(const PendingProducts& products, const Row<uint32_t>& row) {
  const uint32_t number = (row[0] & 0x1ff) | (row[0] >> 16 & 0x3f) << 9;
  const uint32_t place = (number - products.first) % pending_numbers;
  const bool is_pending = row[0] == mark_of(number) && row[warp_size - 1] == row[0] && place < products.results.size();
  return is_pending ? std::optional(place) : std::nullopt;
}

/// Some rows of an operand in shared memory.
struct SharedOperand {
  Type type;
  bool is_transposed = false;  ///< the rows, and not the depth, are contiguous
  uint32_t rows = 0;

  /// The rows of 16 bytes, in the order of memory: by row and then depth, or the other way round.
  void read(Warp& warp, uint32_t pc, uint64_t descriptor, uint32_t first_row, std::vector<uint32_t>& words) const {
    const auto field = [&](int shift) { return (descriptor >> shift & 0x3fff) << 4; };
    const Address start = field(0);
    const Address leading = field(16);
    const Address stride = field(32);
    const uint32_t span = descriptor >> 62 == 0 ? 0 : 256 >> (descriptor >> 62);
    const Address base = (descriptor >> 49 & 7) << 7;
    const uint32_t across = span / core_bytes;
    const auto address_of = [&](uint32_t line, uint32_t piece) {
      if (!is_transposed) line += first_row;
      if (is_transposed) piece += first_row / 8;
      const Address group = line / 8;
      if (span == 0) {
        const Address core = is_transposed ? group * leading + piece * stride : group * stride + piece * leading;
        return start + core + line % 8 * core_bytes;
      }
      const Address offset = group * stride + line % 8 * span + piece % across * core_bytes + piece / across * leading;
      return base + swizzled(start - base + offset, span);
    };
    words.resize(rows * depth_bytes / 4);
    const uint32_t pieces = is_transposed ? rows / 8 : depth_bytes / core_bytes;
    for (uint32_t i = 0; i < rows * depth_bytes / core_bytes; ++i) {
      const Place place =
          warp.place(0, shared_window + address_of(i / pieces, i % pieces), core_bytes, core_bytes, false);
      warp.read({0, pc}, place, &words[i * core_bytes / 4], core_bytes);
    }
  }

  /// As M x K, or with `is_right` as K x N.
  void gather(Warp& warp, uint64_t descriptor, uint32_t first_row, bool is_right, Matrix& matrix) const {
    std::vector<uint32_t> words;
    read(warp, warp.pc(), descriptor, first_row, words);
    const uint32_t per_word = 32 / type.bits;
    const uint32_t depth = depth_bytes / type.bytes();
    const uint32_t words_per_line = (is_transposed ? rows : depth) / per_word;
    const size_t lines = words.size() / words_per_line;
    const bool keeps_order = is_transposed == is_right;
    Matrix values(words.size());
    matrix.resize(size_t{rows} * depth);
    for (uint32_t part = 0; part < per_word; ++part) {
      widen_words(type, words.data(), part * type.bits, words.size(), values.data());
      for (size_t line = 0; line < lines; ++line) {
        for (size_t word = 0; word < words_per_line; ++word) {
          const size_t at = word * per_word + part;
          matrix[keeps_order ? line * words_per_line * per_word + at : at * lines + line] =
              values[line * words_per_line + word];
        }
      }
    }
  }
};

class WarpgroupProduct {
 public:
  WarpgroupProduct(Decoder& d, const MatrixShape& shape, const Type& type)
      : shape_(shape),
        sums_(d, Fragment::Role::sums, shape, type, d.destinations(d.operand(0))),
        left_{.type = d.type(), .rows = warp_rows},
        right_{.type = d.type(), .rows = shape.n},
        right_descriptor_(d.source(d.operand(2), 8)),
        adds_(d.source(d.operand(3))),
        saturates_(d.take("satfinite")) {
    if (left_.type.bytes() * shape.k != depth_bytes || right_.type.bits != left_.type.bits || left_.type.bits > 32 ||
        type.bits > 32)
      d.refuse();
    if (d.operand(1).kind == Operand::Kind::list) {
      left_registers_.emplace(d, Fragment::Role::a, shape, left_.type, d.sources(d.operand(1)));
    } else {
      left_descriptor_ = d.source(d.operand(1), 8);
    }
    const auto option = [&](size_t i, uint64_t absent) { return i < d.operand_count() ? d.immediate(i) : absent; };
    negates_ = (option(4, 1) == 1) != (option(5, 1) == 1);
    left_.is_transposed = !left_registers_ && option(6, 0) != 0;
    right_.is_transposed = option(left_registers_ ? 6 : 7, 0) != 0;
    if ((left_.is_transposed || right_.is_transposed) && left_.type.bits != 16) d.refuse();
  }

  void start(Warp& warp) const {
    PendingProducts& products = warp.products;
    auto& [left, right, sums] = warp.block.cluster->matrices;
    const uint32_t first_row = warp.index % warpgroup_warps * warp_rows;
    const uint64_t left_descriptor = left_registers_ ? 0 : warp.wide[left_descriptor_][0];
    const uint64_t right_descriptor = warp.wide[right_descriptor_][0];
    left_registers_ ? left_registers_->gather(warp, left) : left_.gather(warp, left_descriptor, first_row, false, left);
    right_.gather(warp, right_descriptor, 0, true, right);
    if (negates_) std::ranges::transform(left, left.begin(), std::negate{});

    for (const Slot slot : sums_.slots) {
      if (const auto place = pending_in(products, warp.narrow[slot])) warp.narrow[slot] = products.results[*place];
    }
    if (warp.narrow[adds_][0] != 0) {
      sums_.gather(warp, sums);
    } else {
      sums.assign(size_t{shape_.m} * shape_.n, 0);
    }
    multiply_add(shape_, left, right, sums);
    sums_.scatter(warp, sums, saturates_);

    if (warp.grid.races) {
      products.reads.emplace_back(products.first + products.results.size(), [=, this, &warp, pc = warp.pc()] {
        std::vector<uint32_t> words;
        if (!left_registers_) left_.read(warp, pc, left_descriptor, first_row, words);
        right_.read(warp, pc, right_descriptor, 0, words);
      });
    }
    for (const Slot slot : sums_.slots) {
      products.results.push_back(warp.narrow[slot]);
      warp.narrow[slot].fill(mark_of(products.first + products.results.size() - 1));
    }
  }

 private:
  MatrixShape shape_;
  Fragment sums_;
  SharedOperand left_;
  SharedOperand right_;
  std::optional<Fragment> left_registers_;
  Slot left_descriptor_ = no_slot;
  Slot right_descriptor_;
  Slot adds_;
  bool saturates_;
  bool negates_ = false;
};

/// Hands over the results before the one with this number, wherever their marks have been copied to.
void finish_products(Warp& warp, uint32_t end) {
  PendingProducts& products = warp.products;
  if (end <= products.first) return;
  const uint32_t count = end - products.first;
  for (Row<uint32_t>& row : warp.narrow) {
    if (const auto place = pending_in(products, row); place && *place < count) row = products.results[*place];
  }
  for (; !products.reads.empty() && products.reads.front().first < end; products.reads.pop_front())
    products.reads.front().second();
  products.results.erase(products.results.begin(), products.results.begin() + count);
  products.first = end;
}

void emit_product_wait(Decoder& d) {
  d.emit([newest = d.immediate(0)](Warp& warp, Lanes lanes) {
    if (!warp.converge(lanes)) return;
    for (auto& ends = warp.products.group_ends; ends.size() > newest; ends.pop_front())
      finish_products(warp, ends.front());
    // It is the warpgroup's product that has finished, so one thread may then release the operands for all four warps.
    warp.block.warpgroups[warp.index / warpgroup_warps].arrive(warp, lanes, true);
  });
}

void decode_wgmma(Decoder& d) {
  d.ignore("sync aligned");
  if (d.take("fence")) return;
  if (d.take("wait_group")) return emit_product_wait(d);
  if (d.take("commit_group")) {
    d.emit([](Warp& warp, Lanes lanes) {
      if (warp.converge(lanes)) warp.products.group_ends.push_back(warp.products.first + warp.products.results.size());
    });
    return;
  }
  d.require_one("mma_async");
  if (d.take("sp")) d.refuse();
  MatrixShape shape = take_shape(d);
  shape.m = warp_rows;
  const Type type = d.type();
  d.emit([product = WarpgroupProduct(d, shape, type)](Warp& warp, Lanes lanes) {
    if (!warp.converge(lanes)) return;
    if (warp.block.warpgroups[warp.index / warpgroup_warps].warps.size() < warpgroup_warps) {
      warp.fault(0, "wgmma needs all four warps of a warpgroup, and some are absent,");
    }
    // The marks have only so many numbers.
    PendingProducts& products = warp.products;
    if (products.results.size() > pending_numbers / 2) finish_products(warp, products.first + pending_numbers / 4);
    product.start(warp);
  });
}

}  // namespace

void add_wgmma_instructions(InstructionTable& table) { table["wgmma"] = decode_wgmma; }

}  // namespace kiln::ptx
