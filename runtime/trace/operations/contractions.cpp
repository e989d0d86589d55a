// einsum, attention, and the other operations that are written in terms of products.
#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.hpp"
#include "trace/operations/kernels.hpp"
#include "trace/operations/layout.hpp"
#include "trace/operations/table.hpp"

namespace kiln {
namespace {

/// A tensor with a different label on each axis. The axes of an ellipsis have the labels 1, 2, ... from its end.
struct Labelled {
  View view;
  std::string labels;

  [[nodiscard]] bool has(char label) const { return labels.find(label) != labels.npos; }
  [[nodiscard]] Shape extents(const std::string& chosen) const { return arranged(chosen).shape; }

  /// With these axes in this order. One that it lacks has an extent of 1.
  [[nodiscard]] View arranged(const std::string& order) const {
    View result{view.tensor, view.dtype, view.offset};
    for (const char label : order) {
      result.shape.push_back(has(label) ? view.shape[labels.find(label)] : 1);
      result.strides.push_back(has(label) ? view.strides[labels.find(label)] : 0);
    }
    return result;
  }
};

std::string with_ellipsis_labelled(std::string_view written, size_t count) {
  const size_t at = written.find("...");
  std::string labels(written);
  if (at != written.npos) labels.erase(at, 3);
  require(std::ranges::all_of(labels, [](unsigned char c) { return std::isalpha(c); }),
          "'{}' is not letters and one ellipsis", written.substr(0, 64));
  for (size_t i = 1; at != written.npos && i <= count; ++i) labels.insert(at, 1, static_cast<char>(i));
  return labels;
}

/// A repeated label takes the diagonal. An axis of one entry is dropped, so that it broadcasts.
Labelled labelled(const View& view, std::string_view written, std::map<char, int64_t>& extents) {
  const size_t rank = view.shape.size();
  const std::string labels =
      with_ellipsis_labelled(written, rank - std::min(rank, with_ellipsis_labelled(written, 0).size()));
  require(labels.size() == rank, "'{}' does not suit the shape {}", written.substr(0, 64), to_string(view.shape));
  Labelled result{{view.tensor, view.dtype, view.offset}};
  for (size_t axis = 0; axis < rank; ++axis) {
    int64_t& extent = extents.emplace(labels[axis], 1).first->second;
    if (view.shape[axis] == 1) continue;
    require(extent == 1 || extent == view.shape[axis],
            "axis {} of '{}' has {} entries, and another with its label has {}", axis, written, view.shape[axis],
            extent);
    extent = view.shape[axis];
    if (!result.has(labels[axis])) {
      result.labels += labels[axis];
      result.view.shape.push_back(extent);
      result.view.strides.push_back(0);
    }
    result.view.strides[result.labels.find(labels[axis])] += view.strides[axis];
  }
  return result;
}

std::string filtered(std::string labels, const std::function<bool(char)>& keeps) {
  std::erase_if(labels, std::not_fn(keeps));
  return labels;
}

/// Sums over the axes whose labels are not among `wanted`.
Labelled summed_except(const TensorCall& call, const Labelled& operand, const std::string& wanted) {
  std::vector<Datum> axes;
  for (size_t axis = 0; axis < operand.labels.size(); ++axis) {
    if (wanted.find(operand.labels[axis]) == wanted.npos) axes.emplace_back(static_cast<int64_t>(axis));
  }
  if (axes.empty()) return operand;
  return {call.run("sum", {operand.view, Datum::list(axes)}).view,
          filtered(operand.labels, [&](char c) { return wanted.find(c) != wanted.npos; })};
}

/// One batched product. `wanted` has the labels that later operands or the result have.
Labelled contracted(const TensorCall& call, const Labelled& first, const Labelled& second, const std::string& wanted) {
  const Labelled a = summed_except(call, first, wanted + second.labels);
  const Labelled b = summed_except(call, second, wanted + first.labels);
  const std::string batch = filtered(a.labels, [&](char c) { return b.has(c) && wanted.find(c) != wanted.npos; });
  const std::string inner = filtered(a.labels, [&](char c) { return b.has(c) && wanted.find(c) == wanted.npos; });
  const std::string rows = filtered(a.labels, [&](char c) { return !b.has(c); });
  const std::string columns = filtered(b.labels, [&](char c) { return !a.has(c); });
  const std::string labels = batch + rows + columns;
  if (inner.empty()) return {call.run("mul", {a.arranged(labels), b.arranged(labels)}).view, labels};
  const auto matrices = [&](const Labelled& of, const std::string& down, const std::string& across) {
    return reshaped(
        call.recorder, of.arranged(batch + down + across),
        {element_count(of.extents(batch)), element_count(of.extents(down)), element_count(of.extents(across))});
  };
  const Datum product = call.run("bmm", {matrices(a, rows, inner), matrices(b, inner, columns)});
  return {reshaped(call.recorder, product.view, broadcast_shapes(a.extents(labels), b.extents(labels))), labels};
}

/// Operands are contracted from left to right, as PyTorch's C++ API does it.
Datum record_einsum(const TensorCall& call) {
  const std::string equation = replace_all(call[0].string(), " ", "");
  const size_t arrow = equation.find("->");
  const std::string left = equation.substr(0, arrow);
  const std::vector<std::string_view> written = split(left, ',');
  require(!written.empty() && written.size() == call[1].items.size(), "the equation has {} operands, and the list {}",
          written.size(), call[1].items.size());
  std::map<char, int64_t> extents;
  std::vector<Labelled> operands;
  for (size_t i = 0; i < written.size(); ++i) operands.push_back(labelled(call[1][i].tensor(), written[i], extents));

  std::string right = arrow == equation.npos ? "..." : equation.substr(arrow + 2);
  for (const auto& [label, extent] : extents) {
    if (arrow == equation.npos && std::ranges::count(left, label) == 1) right += label;
  }
  const std::string output =
      with_ellipsis_labelled(right, std::ranges::count_if(extents, [](const auto& each) { return each.first < 'A'; }));
  for (const char label : output) {
    require(extents.contains(label) && std::ranges::count(output, label) == 1,
            "the result's label '{}' is repeated, or is in no operand", label);
  }
  Labelled result = operands[0];
  for (size_t i = 1; i < operands.size(); ++i) {
    std::string wanted = output;
    for (size_t later = i + 1; later < operands.size(); ++later) wanted += operands[later].labels;
    result = contracted(call, result, operands[i], wanted);
  }
  return summed_except(call, result, output).arranged(output);
}

/// It takes queries, keys, values, a mask, the dropout, whether it is causal, the scale, and whether heads are grouped.
Datum record_attention(const TensorCall& call) {
  Recorder& recorder = call.recorder;
  if (call[4].value_or(0).number() != 0)
    fail(Status::unsupported, {}, "dropout needs random numbers; make its mask an input");
  const View& q = call.self();
  const size_t rank = q.shape.size();
  const bool is_grouped = call[7].flag();
  for (size_t i = 0; i < 3; ++i)
    require(call[i].tensor().shape.size() >= (is_grouped ? 3 : 2), "the shape {} has too few axes",
            to_string(call[i].view.shape));
  // The queries of a group's heads become the rows of one matrix, so that keys and values need not be repeated.
  const auto product = [&](const View& a, const View& b) {
    if (!is_grouped) return call.run("matmul", {a, b}).view;
    Shape shape = a.shape;
    const size_t heads = shape.size() - 3;
    const int64_t shared = b.shape[b.shape.size() - 3];
    require(shared > 0 && shape[heads] % shared == 0, "{} heads cannot share {}", shape[heads], shared);
    shape[heads + 1] *= std::exchange(shape[heads], shared) / shared;
    const View result = call.run("matmul", {reshaped(recorder, a, shape), b}).view;
    shape = result.shape;
    std::copy_n(a.shape.end() - 3, 2, shape.end() - 3);
    return reshaped(recorder, result, shape);
  };
  const View scores = product(q, transposed(call[1].view));
  const Datum scale = call[6].value_or(1 / std::sqrt(static_cast<double>(q.shape[rank - 1])));
  const bool is_causal = call[5].flag();
  require(!is_causal || !call[3], "it takes a mask or is causal, not both");
  const Datum mask =
      is_causal ? index_operand({scores.shape.end() - 2, scores.shape.end()}, {1, -1}) : call[3].value_or(0);
  const std::string_view formula = is_causal                           ? "c_int >= 0 ? a * b : kiln::lowest<C>()"
                                   : mask.view.dtype == DType::boolean ? "c != 0 ? a * b : kiln::lowest<C>()"
                                                                       : "a * b + c";
  const Datum weights =
      call.run("_safe_softmax", {mapped(recorder, real_of(q.dtype), scores.shape, formula, {scores, scale, mask}), -1});
  return product(dense_as(recorder, weights.view, q.dtype), call[2].view);
}

/// With no axis, `linalg_cross` takes the last, and `cross` the first that has three entries.
Datum cross_product(const TensorCall& call, bool takes_last) {
  const Shape shape = broadcast_shapes(call.self().shape, call[1].tensor().shape);
  const size_t axis =
      wrap_axis(call[2].integer_or(takes_last ? -1 : std::ranges::find(shape, 3) - shape.begin()), shape.size());
  require(!shape.empty() && shape[axis] == 3, "the vectors need 3 entries, and the shape is {}", to_string(shape));
  const auto turned = [&](size_t i, int by) {
    return call.run("roll", {broadcast_to(call[i].view, shape), -by, static_cast<int64_t>(axis)});
  };
  return mapped(call.recorder, "a * b - c * d", {turned(0, 1), turned(1, 2), turned(0, 2), turned(1, 1)});
}

Datum pairwise_distances(const TensorCall& call) {
  const Datum apart = call.run("sub", {call.run("unsqueeze", {call[0], -2}), call.run("unsqueeze", {call[1], -3})});
  return call.run("norm", {apart, call[2].value_or(2), -1});
}

Datum cosine_between(const TensorCall& call) {
  const Shape shape = broadcast_shapes(call.self().shape, call[1].tensor().shape);
  const Datum axis = call[2].value_or(1);
  const auto unit = [&](size_t i) {
    const View vectors = broadcast_to(call[i].view, shape);
    return mapped(call.recorder, "a / fmax(b, c)",
                  {vectors, call.run("norm", {vectors, 2, axis, 1}), call[3].value_or(1e-8)});
  };
  return call.run("sum", {call.run("mul", {unit(0), unit(1)}), axis});
}

}  // namespace

TensorOperations contraction_operations() {
  using Call = const TensorCall&;
  return {
      {"einsum", 2, record_einsum},
      {"scaled_dot_product_attention", 8, record_attention},
      {"linalg_cross", 3, [](Call call) { return cross_product(call, true); }},
      {"cross", 3, [](Call call) { return cross_product(call, false); }},
      {"cdist", 4, pairwise_distances},
      {"cosine_similarity", 4, cosine_between},
      {"trace", 1, [](Call call) { return call.run("sum", {call.run("diagonal", {call[0]})}); }},
  };
}

}  // namespace kiln
