#include "trace/operations/generate.hpp"

#include <algorithm>
#include <bit>

#include "base/text.hpp"
#include "os/embedded.hpp"
#include "trace/operations/layout.hpp"

namespace kiln {
namespace {

/// About as many as a large GPU holds. A loop with fewer points is bound by latency, so its kernel is made to be
/// shared and quick to compile, and is not unrolled.
constexpr int64_t enough_threads = 1 << 18;

int bits_for(int64_t count) { return 64 - std::countl_zero(static_cast<uint64_t>(std::max<int64_t>(count, 1) - 1)); }

/// The elements of a view that are different ones.
int64_t distinct_count(const View& view) {
  int64_t count = 1;
  for (size_t axis = 0; axis < view.shape.size(); ++axis) count *= view.strides[axis] != 0 ? view.shape[axis] : 1;
  return count;
}

void find_largest_view(const LoopTerm& term, const View*& largest) {
  const View& view = term.value.view;
  if (term.value.is_tensor() && view.tensor != index_tensor &&
      (largest == nullptr || distinct_count(view) > distinct_count(*largest))) {
    largest = &view;
  }
  for (const LoopTerm& operand : term.operands) find_largest_view(operand, largest);
}

/// How the threads of a block divide rows among them, so that neighbours read neighbouring elements.
struct RowLayout {
  std::vector<size_t> row_axes, term_axes;  ///< from the slowest to the fastest
  int64_t rows = 1, terms = 1;
  int lane_bits, lane_shift;

  explicit RowLayout(const Loop& loop) {
    const View* largest = nullptr;
    find_largest_view(loop.term, largest);
    const View& view = largest != nullptr ? *largest : loop.out;
    bool is_along_rows = false;
    for (const size_t axis : axes_by_stride(view)) {
      (loop.is_reduced[axis] ? term_axes : row_axes).push_back(axis);
      (loop.is_reduced[axis] ? terms : rows) *= view.shape[axis];
      if (view.shape[axis] > 1 && view.strides[axis] != 0)
        is_along_rows = loop.is_reduced[axis] && std::abs(view.strides[axis]) == 1;
    }
    const int block_bits = bits_for(operation_threads);
    const int to_fill = bits_for(enough_threads / 2 / std::max<int64_t>(rows, 1));
    const int wanted = is_along_rows ? std::max(to_fill, bits_for(terms / 16))
                                     : std::min(to_fill, block_bits - std::min(bits_for(rows), 3));
    lane_bits = std::min({wanted, bits_for(loop.kind == Loop::Kind::scan ? terms / 8 : terms), block_bits});
    lane_shift = is_along_rows ? 0 : block_bits - lane_bits;
  }
};

class LoopKernel {
 public:
  explicit LoopKernel(const Loop& loop) : loop_(loop), points_(element_count(loop.out.shape)), views_{loop.out} {
    pass(kiln::format("{}* out", cuda_name(loop.out.dtype)), View{loop.out.tensor, loop.out.dtype});
  }

  Launch launch(Recorder& recorder) && {
    Dim3 grid;
    const std::string body = loop_.passes.empty() ? point_body(grid) : row_body(grid);
    KernelSource source{.name = "kiln_operation", .label = loop_.label, .options = {"-default-device"}};
    source.interface = {kiln::format(
        "#include <tensor_operations/formulas.cuh>\n#include <tensor_operations/walk.cuh>\nusing Index = {};\n"
        "extern \"C\" __global__ void kiln_operation({}) {{\n{}{}}}\n",
        needs_64_bits() ? "long long" : "int", join(parameters_), known_, body)};
    source.fragments = {{.text = source.interface[0]}};
    source.where = {embedded_path("kernel_sources/tensor_operations/walk.cuh")};
    return {recorder.intern(std::move(source)), {grid, {operation_threads}}, std::move(arguments_)};
  }

 private:
  void pass(const std::string& declaration, decltype(Argument::value) value) {
    parameters_.push_back(declaration);
    arguments_.push_back({declaration, std::move(value)});
  }

  /// Compiles in a parameter's value, which is worth a kernel of its own only for a large loop.
  void compile_in(std::string_view parameter, int64_t value) {
    if (is_large()) known_ += kiln::format("  {} = {};\n", parameter, value);
  }

  /// The view's place in the walks. It is passed when it is first wanted.
  size_t slot_of(const View& view) {
    const auto found =
        std::find_if(views_.begin() + 1, views_.end(), [&](const View& each) { return is_same_view(each, view); });
    if (found != views_.end()) return found - views_.begin();
    if (view.tensor != index_tensor)
      pass(kiln::format("const {}* data{}", cuda_name(view.dtype), views_.size()), View{view.tensor, view.dtype});
    views_.push_back(view);
    return views_.size() - 1;
  }

  std::string value_of(const LoopTerm& term, bool as_float) {
    if (!term.value) return kiln::format("kiln::rounded<{}>({})", cuda_name(term.stored), evaluate(term.formula, term));
    if (term.value.is_tensor()) {
      const size_t slot = slot_of(term.value.view);
      return term.value.view.tensor == index_tensor ? kiln::format("at[{}]", slot)
                                                    : kiln::format("kiln::load(data{0}[at[{0}]])", slot);
    }
    const bool is_real = as_float || term.value.kind == Datum::Kind::real;
    const auto [number, is_new] =
        numbers_.emplace(std::pair{&term, is_real}, kiln::format("number{}", numbers_.size()));
    if (is_new)
      pass((is_real ? "double " : "long long ") + number->second,
           is_real ? Value(term.value.number()) : Value(term.value.integer()));
    return number->second;
  }

  /// An expression for a formula over a term's operands, at the offsets `at`.
  std::string evaluate(std::string_view formula, const LoopTerm& term) {
    std::string text = kiln::format("[&] {{ using C = {};\n", cuda_name(real_of(term.dtype)));
    for (const LoopTerm& operand : term.operands) {
      const std::string name(1, operand.name);
      if (mentions(formula, name))
        text += kiln::format("    const C {} = C({});\n", name, value_of(operand, is_floating(term.dtype)));
      if (mentions(formula, name + "_int"))
        text += kiln::format("    const long long {}_int = {};\n", name, value_of(operand, false));
      if (mentions(formula, name + "_ptr"))
        text += kiln::format("    const auto* {0}_ptr = data{1} + at[{1}];\n", name, slot_of(operand.value.view));
    }
    return kiln::format("{}    return {}; }}()", text, formula);
  }

  std::string function_of(std::string_view formula) {
    return kiln::format("[&](const Index* at) {{ return {}; }}", evaluate(formula, loop_.term));
  }

  [[nodiscard]] bool needs_64_bits() const {
    constexpr int64_t most = INT32_MAX - (1 << 24);  // with room for a step beyond the end
    const auto reaches_far = [](const View& view) {
      int64_t reach = std::abs(view.offset);
      for (size_t axis = 0; axis < view.shape.size(); ++axis)
        reach += (view.shape[axis] - 1) * std::abs(view.strides[axis]);
      return reach > most;
    };
    return points_ > most || std::ranges::any_of(views_, reaches_far);
  }

  /// Passes a kiln::Walk, once all the views are known. Its rank is rounded up to a multiple of `rank_unit`.
  void pass_walk(std::string_view name, const std::vector<size_t>& axes, size_t rank_unit) {
    std::vector<View> merged = with_axes_merged(views_, axes);
    while (merged[0].shape.empty() || merged[0].shape.size() % rank_unit != 0) {
      for (View& view : merged) view = with_axis_inserted(view, 0);
    }
    const Shape& extents = merged[0].shape;
    Shape words{element_count(extents)};
    for (const View& view : views_) words.push_back(view.offset);
    for (size_t axis = extents.size(); axis-- > 0;) {
      // Granlund and Montgomery's division by a constant.
      const int64_t divisor = std::clamp<int64_t>(extents[axis], 1, INT32_MAX);
      const int shift = bits_for(divisor);
      words.insert(words.end(), {extents[axis], (((int64_t{1} << shift) - divisor) << 32) / divisor + 1, shift});
      for (const View& view : merged) words.push_back(view.strides[axis]);
    }
    for (size_t i = 0; i < merged.size(); ++i) {
      if (const int64_t stride = merged[i].strides.back(); stride == 0 || stride == 1)
        compile_in(kiln::format("{}.axes[0].strides[{}]", name, i), stride);
    }
    const std::vector<int32_t> short_words(words.begin(), words.end());
    const auto bytes = needs_64_bits() ? std::as_bytes(std::span(words)) : std::as_bytes(std::span(short_words));
    pass(kiln::format("kiln::Walk<Index, {}, {}> {}", views_.size(), extents.size(), name),
         ArgumentBytes{{bytes.begin(), bytes.end()}});
  }

  [[nodiscard]] bool is_large() const { return points_ > 2 * enough_threads; }
  [[nodiscard]] size_t rank_unit() const { return is_large() ? 1 : 4; }

  /// The points that a thread takes at once, for 16 bytes of the narrowest operand to be in flight.
  [[nodiscard]] int64_t unroll() const {
    if (!is_large()) return 1;
    return std::ranges::any_of(views_, [](const View& view) { return is_narrow_float(view.dtype); }) ? 8 : 4;
  }

  static uint32_t blocks_for(int64_t count, int64_t in_each) {
    require((count - 1) / in_each < INT32_MAX, "the result is too large");
    return static_cast<uint32_t>((count - 1) / in_each + 1);
  }

  std::string point_body(Dim3& grid) {
    const bool is_map = loop_.kind == Loop::Kind::map;
    const std::string value = is_map ? function_of(loop_.term.formula) : evaluate(loop_.term.formula, loop_.term);
    const View* order = &loop_.out;
    if (!is_map) find_largest_view(loop_.term, order);
    pass_walk("walk", axes_by_stride(*order), rank_unit());
    grid.x = blocks_for(points_, operation_threads * (is_map ? unroll() : 1));
    return is_map ? kiln::format("  walk.map<{}>(out, {});\n", unroll(), value)
                  : kiln::format("  walk.visit([&](const Index* at) {{ auto* out_ptr = out + at[0]; {}; }});\n", value);
  }

  std::string row_body(Dim3& grid) {
    const RowLayout layout(loop_);
    std::string body = "  const kiln::Row row(rows, terms, lane_shift, lane_bits);\n";
    for (const auto& [name, reduction, formula, finish, is_index] : loop_.passes) {
      const std::string_view type = cuda_name(is_index ? DType::i64 : real_of(loop_.term.dtype));
      const std::string operands =
          kiln::format("[] {{ using C = {0}; return C({1}); }}(), {2},\n    []({0} u, {0} v) -> {0} {{ return {3}; }}",
                       type, reduction.identity, function_of(formula), reduction.combine);
      if (loop_.kind == Loop::Kind::scan) {
        body += kiln::format("  row.scan(out, {});\n", operands);
        continue;
      }
      body += kiln::format("  auto {} = row.reduce<unroll, is_whole>({});\n", name, operands);
      if (!finish.empty()) body += kiln::format("  {} = {}(row.at);\n", name, function_of(finish));
      if (is_index) body += kiln::format("  const long long {0}_int = {0};\n", name);
    }
    if (loop_.kind == Loop::Kind::reduce)
      body += kiln::format("  row.store_result(out, {});\n", function_of(loop_.term.formula));
    if (loop_.kind == Loop::Kind::rows)
      body += kiln::format("  row.store_terms<unroll, is_whole>(out, {});\n", function_of(loop_.term.formula));
    pass_walk("rows", layout.row_axes, rank_unit());
    pass_walk("terms", layout.term_axes, 1);
    pass("int lane_shift", Value(int64_t{layout.lane_shift}));
    pass("int lane_bits", Value(int64_t{layout.lane_bits}));
    compile_in("lane_shift", layout.lane_shift);
    compile_in("lane_bits", layout.lane_bits);
    grid = {blocks_for(layout.rows, operation_threads >> layout.lane_bits), static_cast<uint32_t>(loop_.parts)};
    // A lane's few terms are taken all at once.
    const int64_t in_lane = std::max<int64_t>((layout.terms - 1) / (loop_.parts << layout.lane_bits) + 1, 1);
    const int64_t rounds = (in_lane - 1) / unroll() + 1;
    const int64_t at_once = (in_lane - 1) / rounds + 1;
    const bool is_whole = is_large() && loop_.parts == 1 && layout.terms % (at_once << layout.lane_bits) == 0;
    return kiln::format("  [[maybe_unused]] constexpr int unroll = {}, is_whole = {};\n{}", at_once, is_whole, body);
  }

  const Loop& loop_;
  int64_t points_;
  std::vector<View> views_;
  std::map<std::pair<const LoopTerm*, bool>, std::string> numbers_;
  std::string known_;
  std::vector<std::string> parameters_;
  std::vector<Argument> arguments_;
};

}  // namespace

bool mentions(std::string_view formula, std::string_view word) {
  for (size_t at = formula.find(word); at != formula.npos; at = formula.find(word, at + 1)) {
    const size_t end = at + word.size();
    const bool starts = at == 0 || !(is_word_character(formula[at - 1]) || formula[at - 1] == '.');
    if (starts && (end == formula.size() || !is_word_character(formula[end]))) return true;
  }
  return false;
}

bool Loop::mentions(std::string_view word) const {
  return kiln::mentions(term.formula, word) ||
         std::ranges::any_of(passes, [&](const Pass& pass) { return kiln::mentions(pass.formula, word); });
}

Launch launch_of(Recorder& recorder, const Loop& loop) { return LoopKernel(loop).launch(recorder); }

int64_t parts_for(const Loop& loop) {
  const RowLayout layout(loop);
  const int64_t in_lane = layout.terms >> layout.lane_bits;
  return in_lane < 64 ? 1 : std::clamp<int64_t>(enough_threads / (layout.rows << layout.lane_bits), 1, in_lane / 16);
}

Argument argument_of_words(const std::vector<int64_t>& words) {
  const auto bytes = std::as_bytes(std::span(words));
  return {"a shape", ArgumentBytes{{bytes.begin(), bytes.end()}}};
}

}  // namespace kiln
