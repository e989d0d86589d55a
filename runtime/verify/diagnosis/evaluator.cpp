#include "verify/diagnosis/evaluator.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "base/text.hpp"
#include "verify/diagnosis/code_operations.hpp"

namespace kiln {
namespace {

[[noreturn]] void give_up(std::string_view why) {
  fail(Status::unsupported, {}, "the reference cannot be evaluated: {}", why);
}

const Tensor& whole_tensor(const Expression& operand, const Scope& scope) {
  const Tensor* tensor = find_named(scope.tensors, operand.text());
  if (tensor == nullptr) give_up("an operand is a slice");
  return *tensor;
}

/// A map with no code yet, whose last two indices are i and j.
MapSpec map_of(const Tensor& target, const Location& where) {
  MapSpec map{.target = target.name, .code = {.where = where}};
  for (size_t left = target.shape.size(); left > 0; --left)
    map.indices.push_back(left > 2 ? kiln::format("batch{}", left - 2) : left == 2 ? "i" : "j");
  return map;
}

MapSpec gemm_as_map(const CallSpec& call, const Location& where, const Scope& scope) {
  const auto number = [&](const std::string& key, double usual) {
    return call.arguments.contains(key) ? call.arguments.at(key).number(scope) : usual;
  };
  MapSpec map = map_of(whole_tensor(call.arguments.at("c"), scope), where);
  const auto element = [&](const std::string& key, std::string row, std::string column) {
    const Tensor& tensor = whole_tensor(call.arguments.at(key), scope);
    std::vector<std::string> indices = map_of(tensor, {}).indices;
    for (size_t axis = 0; axis < indices.size(); ++axis) indices[axis] = tensor.shape[axis] == 1 ? "0" : indices[axis];
    if (number("transpose_" + key, 0) != 0) std::swap(row, column);
    indices.resize(indices.size() - 2);
    indices.insert(indices.end(), {row, column});
    return kiln::format("{}({})", tensor.name, join(indices));
  };
  const int64_t depth =
      whole_tensor(call.arguments.at("a"), scope).shape.end()[number("transpose_a", 0) != 0 ? -2 : -1];
  std::string result = number("alpha", 1) == 1 ? "sum" : kiln::format("{} * sum", number("alpha", 1));
  if (number("beta", 0) != 0) result += kiln::format(" + {} * {}", number("beta", 0), element("c", "i", "j"));
  map.code.text = kiln::format("real sum = 0; for (int k = 0; k < {}; ++k) sum += {} * {}; return {};", depth,
                               element("a", "i", "k"), element("b", "k", "j"), result);
  return map;
}

MapSpec as_map(const StepSpec& step, const Scope& scope) {
  if (const auto* map = std::get_if<MapSpec>(&step.action)) return *map;
  if (const auto* fill = std::get_if<FillSpec>(&step.action)) {
    MapSpec map = map_of(whole_tensor(fill->tensor, scope), step.where);
    map.code.text =
        kiln::format("return {};", replace_all(kiln::format("{}", fill->value.number(scope)), "inf", "INFINITY"));
    return map;
  }
  if (const auto* copy = std::get_if<CopySpec>(&step.action)) {
    MapSpec map = map_of(whole_tensor(copy->to, scope), step.where);
    map.code.text = kiln::format("return {}({});", whole_tensor(copy->from, scope).name, join(map.indices));
    return map;
  }
  const auto* call = std::get_if<CallSpec>(&step.action);
  if (call == nullptr || call->form->name != Gemm::name) give_up("a step is not a map");
  return gemm_as_map(*call, step.where, scope);
}

/// Notes, for each tensor that is assigned to, which axis each of the map's indices stands for in all the assignments.
void find_writes(const CodeNode& node, size_t indices, std::map<size_t, std::vector<int>>& axes) {
  for (const CodeNode& child : node.children) find_writes(child, indices, axes);
  if (node.kind != CodeNode::Kind::assignment || node.children[0].kind != CodeNode::Kind::element) return;
  const CodeNode& target = node.children[0];
  std::vector<int> found(indices, -1);
  for (int axis = 0; const CodeNode& index : target.children) {
    if (index.kind == CodeNode::Kind::variable && index.slot < indices) found[index.slot] = axis;
    ++axis;
  }
  std::vector<int>& known = axes.try_emplace(target.slot, found).first->second;
  for (size_t i = 0; i < indices; ++i) known[i] = known[i] == found[i] ? known[i] : -1;
}

}  // namespace

ReferenceCode::ReferenceCode(const PlanSpec& plan, Scope scope_with_temps)
    : scope(std::move(scope_with_temps)), prelude(plan.prelude.value_or(Snippet{})) {
  for (const StepSpec& step : plan.steps) {
    if (step.when.holds(scope)) maps.push_back(as_map(step, scope));
  }
  parse();
}

void ReferenceCode::parse() {
  trees.resize(maps.size());
  for (size_t i = 0; i < maps.size(); ++i) {
    if (!trees[i] || trees[i]->code != maps[i].code.text || trees[i]->prelude != prelude.text)
      trees[i] = std::make_shared<MapCode>(prelude.text, maps[i].code.text, maps[i].indices, scope);
  }
}

/// One point of one map.
class Evaluator::Frame {
  using Kind = CodeNode::Kind;

 public:
  Frame(Evaluator& owner, size_t step, const Shape& point)
      : owner_(owner), step_(step), code_(*owner.reference_.trees[step]), variables_(code_.variables.size(), NAN) {
    for (size_t i = 0; i < point.size(); ++i) variables_[i] = static_cast<double>(point[i]);
  }

  double run() { return run(code_.body); }

 private:
  double run(const CodeNode& body) {
    evaluate(body);
    return std::exchange(leaving_, Kind::block) == Kind::return_value ? returned_ : NAN;
  }

  /// Nothing if the element is padding with a value of its own.
  std::optional<int64_t> position_of(const CodeNode& element, Padding padding) {
    const Shape& shape = owner_.reference_.scope.tensors[element.slot].shape;
    double position = 0;
    double count = 1;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const auto extent = static_cast<double>(shape[axis]);
      double index = std::trunc(evaluate(element.children[axis]));
      if (!(index >= 0 && index < extent)) {
        owner_.has_read_outside = true;
        if (padding == Padding::zero || padding == Padding::nan) return std::nullopt;
        if (padding == Padding::nearest) index = index < 0 ? 0 : extent - 1;
        if (padding == Padding::wrapped) index -= extent * std::floor(index / extent);
        if (padding == Padding::mirrored) index = index < 0 ? -index : 2 * (extent - 1) - index;
      }
      position = position * extent + index;
      count *= extent;
    }
    return position >= 0 && position < count ? std::optional(static_cast<int64_t>(position)) : std::nullopt;
  }

  double read(size_t tensor, int64_t position) {
    auto& own = owner_.written_[step_].values;
    if (const auto some = own.find(tensor); some != own.end() && owner_.reference_.maps[step_].target.empty()) {
      if (const auto found = some->second.find(position); found != some->second.end()) return found->second;
    }
    return owner_.value_after(step_, tensor, position);
  }

  double& local(const CodeNode& node) {
    if (node.kind == Kind::variable) return variables_[node.slot];
    const double index = evaluate(node.children[0]);
    std::vector<double>& items = arrays_[node.slot];
    if (!(index >= 0 && index < static_cast<double>(items.size()))) give_up("an index is beyond a local array");
    return items[static_cast<size_t>(index)];
  }

  double assign(const CodeNode& node) {
    const CodeNode& target = node.children[0];
    const double value = evaluate(node.children[1]);
    double outside = 0;
    double* place = &outside;
    if (target.kind != Kind::element) {
      place = &local(target);
    } else if (const auto position = position_of(target, Padding::zero)) {
      const double before = node.apply != nullptr ? read(target.slot, *position) : 0;
      place = &(owner_.written_[step_].values[target.slot][*position] = before);
    }
    const double before =
        std::exchange(*place, convert_to(node.type, node.apply != nullptr ? node.apply(*place, value) : value));
    return node.is_postfix ? before : *place;
  }

  double operate(const CodeNode& node) {
    const double first = evaluate(node.children[0]);
    const double result = node.apply(first, node.children.size() > 1 ? evaluate(node.children[1]) : 0);
    if (node.type != CodeNode::Type::real) return convert_to(node.type, result);
    if (!owner_.options_.has_float_range) return result;
    const double size = std::abs(result);
    return size > FLT_MAX ? result * HUGE_VAL : size < FLT_TRUE_MIN ? 0 : result;
  }

  double call(const CodeNode& node) {
    owner_.count_pass();
    std::vector<double> arguments;
    for (const CodeNode& argument : node.children) arguments.push_back(evaluate(argument));
    const std::vector<CodeNode>& parts = node.function->children;
    for (size_t i = 0; i < arguments.size(); ++i) variables_[parts[i].slot] = convert_to(parts[i].type, arguments[i]);
    return convert_to(node.type, run(parts.back()));
  }

  void declare_array(const CodeNode& node) {
    constexpr double longest = 1 << 16;
    const double length = evaluate(node.children[0]);
    if (!(length >= static_cast<double>(node.children.size()) - 1 && length <= longest))
      give_up("a local array is too long");
    std::vector<double> items(static_cast<size_t>(length));
    for (size_t i = 1; i < node.children.size(); ++i) items[i - 1] = evaluate(node.children[i]);
    arrays_[node.slot] = std::move(items);
  }

  void repeat(const CodeNode& loop) {
    const std::vector<CodeNode>& parts = loop.children;
    for (evaluate(parts[0]); evaluate(parts[1]) != 0; evaluate(parts[2])) {
      owner_.count_pass();
      evaluate(parts[3]);
      if (leaving_ == Kind::return_value || std::exchange(leaving_, Kind::block) == Kind::break_loop) return;
    }
  }

  double evaluate(const CodeNode& node) {
    const std::vector<CodeNode>& parts = node.children;
    switch (node.kind) {
      case Kind::number: return node.number;
      case Kind::variable:
      case Kind::item: return local(node);
      case Kind::element: {
        const auto position = position_of(node, owner_.options_.padding);
        return position ? read(node.slot, *position) : owner_.options_.padding == Padding::nan ? NAN : 0;
      }
      case Kind::operation: return operate(node);
      case Kind::call: return call(node);
      case Kind::both: return static_cast<double>(evaluate(parts[0]) != 0 && evaluate(parts[1]) != 0);
      case Kind::either: return static_cast<double>(evaluate(parts[0]) != 0 || evaluate(parts[1]) != 0);
      case Kind::choice:
        return evaluate(parts[0]) != 0 ? evaluate(parts[1]) : parts.size() > 2 ? evaluate(parts[2]) : 0;
      case Kind::assignment: return assign(node);
      case Kind::array: declare_array(node); break;
      case Kind::loop: repeat(node); break;
      case Kind::block:
        for (size_t i = 0; i < parts.size() && leaving_ == Kind::block; ++i) evaluate(parts[i]);
        break;
      case Kind::return_value:
      case Kind::break_loop:
      case Kind::continue_loop: returned_ = parts.empty() ? 0 : evaluate(parts[0]); leaving_ = node.kind;
    }
    return 0;
  }

  Evaluator& owner_;
  size_t step_;
  const MapCode& code_;
  std::vector<double> variables_;
  std::map<size_t, std::vector<double>> arrays_;
  Kind leaving_ = Kind::block;  ///< or the statement that blocks are being left for
  double returned_ = 0;
};

Evaluator::Evaluator(const ReferenceCode& reference, const Arrays& inputs, const Options& options)
    : reference_(reference), options_(options), written_(reference.maps.size()) {
  for (const Tensor& tensor : reference.scope.tensors) {
    const auto given = inputs.find(tensor.name);
    inputs_.push_back(given != inputs.end() ? &given->second : nullptr);
  }
  for (size_t step = 0; step < written_.size(); ++step) {
    const MapCode& code = *reference.trees[step];
    const size_t indices = reference.maps[step].indices.size();
    find_writes(code.body, indices, written_[step].axes);
    for (const CodeNode& function : code.functions) find_writes(function, indices, written_[step].axes);
  }
}

void Evaluator::count_pass() {
  constexpr int64_t at_once = 256;
  if (++all_passes_ % at_once == 0 && options_.total_passes != nullptr) *options_.total_passes += at_once;
  if (++passes > options_.most_passes) give_up("a loop does not end");
}

void Evaluator::run_points_that_write(size_t step, size_t tensor, int64_t position) {
  const Shape element = unravel(position, reference_.scope.tensors[tensor].shape);
  const std::vector<int>& axes = written_[step].axes.at(tensor);
  Shape extents;
  Shape unknown;
  for (size_t i = 0; i < axes.size(); ++i) {
    extents.push_back(std::max<int64_t>(reference_.maps[step].over.at(i).integer(reference_.scope), 0));
    if (axes[i] >= 0 && element[axes[i]] >= extents[i]) return;
    unknown.push_back(axes[i] < 0 ? extents[i] : 1);
  }
  for (int64_t which = 0; which < element_count(unknown); ++which) {
    Shape point = unravel(which, unknown);
    int64_t key = 0;
    for (size_t i = 0; i < axes.size(); ++i) {
      if (axes[i] >= 0) point[i] = element[axes[i]];
      key = key * extents[i] + point[i];
    }
    // The points are always run together, so the first stands for them all.
    if (std::exchange(written_[step].is_done[key], true)) {
      if (which == 0 && written_[step].axes.size() == 1) return;
      continue;
    }
    count_pass();
    Frame(*this, step, point).run();
  }
}

double Evaluator::value_after(size_t steps, size_t tensor, int64_t position) {
  const Tensor& wanted = reference_.scope.tensors[tensor];
  for (size_t step = steps; step-- > 0;) {
    const bool is_target = reference_.maps[step].target == wanted.name;
    if (!is_target && !written_[step].axes.contains(tensor)) continue;
    if (!is_target) run_points_that_write(step, tensor, position);
    auto& values = written_[step].values[tensor];
    if (const auto known = values.find(position); known != values.end()) return known->second;
    if (!is_target) continue;
    const double value = Frame(*this, step, unravel(position, wanted.shape)).run();
    return values[position] =
               is_floating(wanted.dtype)
                   ? value
                   : convert_to(wanted.dtype == DType::boolean ? CodeNode::Type::boolean : CodeNode::Type::integer,
                                value);
  }
  return inputs_[tensor] != nullptr ? inputs_[tensor]->at(position) : NAN;
}

double Evaluator::value(const std::string& output, int64_t position) {
  passes = 0;
  const std::vector<Tensor>& tensors = reference_.scope.tensors;
  return value_after(written_.size(), find_named(tensors, output) - tensors.data(), position);
}

}  // namespace kiln
