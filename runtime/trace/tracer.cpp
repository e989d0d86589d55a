#include "trace/tracer.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "trace/binding.hpp"
#include "trace/launcher_process.hpp"
#include "trace/operations/fusion.hpp"
#include "trace/operations/kernels.hpp"
#include "trace/operations/layout.hpp"
#include "trace/operations/table.hpp"
#include "trace/reuse.hpp"

namespace kiln {
namespace {

/// Where the tensors of a second run go, now that the first has shown what becomes of them.
struct Placement {
  std::map<size_t, size_t> outputs;   ///< allocation: the tensor that it is returned as
  std::map<size_t, size_t> in_place;  ///< an input that is updated and returned: the output that takes its place

  [[nodiscard]] bool empty() const { return outputs.empty() && in_place.empty(); }
};

void flatten_into(std::vector<Datum>& flat, const Datum& value) {
  if (value.is_tensor() || value.is_number()) flat.push_back(value);
  for (const Datum& item : value.items) flatten_into(flat, item);
}

View squeezed(View view) {
  for (size_t axis = view.shape.size(); axis-- > 0;) {
    if (view.shape[axis] == 1) view = without_axis(std::move(view), axis);
  }
  return view;
}

OfferedFunction receive_function(LauncherProcess& process, const BuiltLauncher& launcher, const std::string& name) {
  const LauncherRequest offer = process.receive();
  if (offer.name != "choose") fail(Status::unsupported, {}, "a launcher cannot use the GPU before it is called");
  return choose_launcher(launcher, offer.arguments[0], name);
}

/// One run of a launcher.
class Trace {
 public:
  Trace(const LauncherCall& call, const BuiltLauncher& launcher, const TraceContext& context,
        const Placement& placement)
      : call_(call),
        launcher_(launcher),
        placement_(placement),
        recorder_(call.so_far, context.options.limits, placement.outputs),
        cuda_(recorder_, launcher, call.kernels, context),
        process_(launcher, recorder_, context.options.limits) {
    recorder_.where = call.launcher.where;
    if (call.is_body()) recorder_.least_float = call.widen_to;
    try {
      run(context);
    } catch (Error& error) {
      if (error.where.file.empty()) error.where = recorder_.where;
      if (error.detail.empty()) error.detail = process_.printed();
      throw;
    }
  }

  [[nodiscard]] const Placement& better_placement() const { return better_; }
  Plan take_plan() && {
    // A launcher's own operations are timed as it wrote them.
    Plan plan = call_.kernels.fragments.empty() ? fused_plan(std::move(recorder_)) : std::move(recorder_).take_plan();
    share_temps(plan, call_.so_far);
    return plan;
  }

 private:
  void run(const TraceContext& context) {
    binding_ = bind_launcher(call_, receive_function(process_, launcher_, call_.launcher.name));
    for (const Datum& argument : binding_.arguments) flatten_into(given_, argument);
    std::erase_if(given_, [](const Datum& each) { return !each.is_tensor(); });
    for (Datum& argument : binding_.arguments) {
      const auto output =
          argument.is_tensor() ? placement_.in_place.find(argument.view.tensor) : placement_.in_place.end();
      if (output == placement_.in_place.end()) continue;
      View copy = argument.view;
      copy.tensor = output->second;
      assign(recorder_, copy, argument);
      argument = copy;
    }
    process_.reply(Datum::list({binding_.function, Datum::list(binding_.arguments)}));
    while (true) {
      const auto [name, arguments] = process_.receive();
      recorder_.purpose = name;
      if (name == "return") return finish(arguments, context);
      process_.reply(with_error_prefix(name == "launch" ? "" : name + ": ", [&] {
        std::optional<Datum> result = cuda_.record(name, arguments);
        return result ? *result : record_operation(recorder_, name, arguments.items);
      }));
    }
  }

  [[nodiscard]] bool was_given(size_t tensor) const {
    return std::ranges::any_of(given_, [&](const Datum& each) { return each.view.tensor == tensor; });
  }

  /// Whether each argument that lies in its tensor has just its elements, in whatever shape.
  [[nodiscard]] bool is_all_that_was_given(const View& value) const {
    const auto flat = [](const View& view) {
      return view_with_shape(view, {element_count(view.shape)}).value_or(view);
    };
    return std::ranges::all_of(given_, [&](const Datum& each) {
      return each.view.tensor != value.tensor || is_same_view(flat(each.view), flat(value));
    });
  }

  [[nodiscard]] const std::string& name_of_target(const View& target) const {
    return call_.scope.tensors[target.tensor].name;
  }

  /// What the returned values stand for. Unless the step says, outputs that were passed need not be returned as well.
  [[nodiscard]] std::vector<View> targets_for(size_t count) const {
    std::vector<View> targets = call_.returns;
    if (!call_.names_returns && count < targets.size() && call_.results == Role::output) {
      std::erase_if(targets, [&](const View& target) { return was_given(target.tensor); });
      // A step that returns nothing may be there for what it writes.
      if (count == 0 && call_.arguments) return {};
    }
    if (count < targets.size() || (count > targets.size() && call_.is_body())) {
      std::vector<std::string> names;
      for (const View& target : targets) names.push_back(name_of_target(target));
      reject({}, "{} returns {}, and should return {} ({})", binding_.name,
             count_of(static_cast<int64_t>(count), "tensor"), targets.size(), join(names));
    }
    return targets;
  }

  void check_returned(const View& value, const View& target) const {
    const Status status = call_.is_body() ? Status::invalid_input : Status::wrong_result;
    if (squeezed(value).shape != squeezed(target).shape) {
      fail(status, {}, "{} returns the shape {} for '{}', which is {}", binding_.name, to_string(value.shape),
           name_of_target(target), to_string(target.shape));
    }
    if (value.dtype != target.dtype && !call_.is_body() && (is_floating(value.dtype) || is_floating(target.dtype))) {
      fail(status, {}, "{} returns {} for '{}', which is {}", binding_.name, name_of(value.dtype),
           name_of_target(target), name_of(target.dtype));
    }
  }

  /// Notes how a second run can do without the copy from a returned tensor.
  void avoid_copy(const View& value, const View& target) {
    const bool lies_alike = value.dtype == target.dtype && value.offset == 0 && target.offset == 0 &&
                            squeezed(value).strides == squeezed(target).strides &&
                            recorder_.bytes_in(value.tensor) == recorder_.bytes_in(target.tensor);
    const auto takes_target = [&](const auto& entry) { return entry.second == target.tensor; };
    if (!lies_alike || was_given(target.tensor) || std::ranges::any_of(better_.outputs, takes_target)) return;
    if (const auto allocation = recorder_.allocation_of(value.tensor)) {
      if (!recorder_.is_on_cpu(value)) better_.outputs.emplace(*allocation, target.tensor);
    } else if (call_.results == Role::output && call_.scope.tensors[value.tensor].role == Role::input &&
               is_all_that_was_given(value)) {
      better_.in_place.emplace(value.tensor, target.tensor);
    }
  }

  void finish(const Datum& returned, const TraceContext& context) {
    std::vector<Datum> values;
    flatten_into(values, returned);
    if (context.on_return) context.on_return(values);
    if (!call_.is_body() && binding_.where.line > 0) recorder_.where = binding_.where;
    recorder_.makes_on_cpu = false;
    // Numbers that come beside the tensors, or as a status, are no results.
    if (!call_.is_body() && values.size() != call_.returns.size())
      std::erase_if(values, [](const Datum& each) { return each.is_number(); });
    if (values.size() == 1 && values[0].is_number() && !call_.is_body() && was_given(call_.returns[0].tensor))
      values.clear();
    const std::vector<View> targets = targets_for(values.size());
    std::vector<std::string> names;
    for (size_t i = 0; i < targets.size(); ++i) {
      names.push_back(name_of_target(targets[i]));
      if (!values[i].is_tensor()) continue;
      View& value = values[i].view;
      check_returned(values[i].tensor(), targets[i]);
      avoid_copy(value, targets[i]);
      // It may be written over by an earlier one of these copies.
      const auto holds_it = [&](const View& target) { return target.tensor == value.tensor; };
      if (!holds_it(targets[i]) && std::ranges::any_of(std::span(targets).first(i), holds_it))
        value = mapped(recorder_, "a", {value});
      value = squeezed(value);
    }
    for (size_t i = 0; i < targets.size(); ++i) assign(recorder_, squeezed(targets[i]), values[i]);

    if (call_.is_body()) return;
    recorder_.note(names.empty() ? binding_.text : kiln::format("{} = {}", join(names), binding_.text));
    if (!placement_.in_place.empty())
      recorder_.note(binding_.name + " works in place, so it is given a copy, which is timed too");
  }

  const LauncherCall& call_;
  const BuiltLauncher& launcher_;
  const Placement& placement_;
  Recorder recorder_;
  CudaCalls cuda_;
  LauncherProcess process_;
  LauncherBinding binding_;
  std::vector<Datum> given_;
  Placement better_;
};

}  // namespace

OfferedFunction find_launcher(const KernelSource& source, const TraceContext& context) {
  const BuiltLauncher launcher = build_launcher(source, context.builder.cache(), context.options);
  Recorder recorder({}, context.options.limits);
  LauncherProcess process(launcher, recorder, context.options.limits);
  return with_location(source.where, [&] { return receive_function(process, launcher, source.name); });
}

Plan trace_call(const LauncherCall& call, const TraceContext& context) {
  const BuiltLauncher launcher = build_launcher(call.launcher, context.builder.cache(), context.options);
  const Placement none;
  Trace first(call, launcher, context, none);
  if (first.better_placement().empty()) return std::move(first).take_plan();
  return Trace(call, launcher, context, first.better_placement()).take_plan();
}

}  // namespace kiln
