#include "evaluate/task.hpp"

#include <algorithm>

#include "base/element.hpp"
#include "base/text.hpp"
#include "evaluate/npy.hpp"
#include "spec/reader.hpp"

namespace kiln {
namespace {

void read_tensor_file(Task& task, const std::string& name, const Snippet& path, bool is_expected) {
  Arrays& arrays = is_expected ? task.expected : task.supplied;
  if (arrays.contains(name)) return;
  const Array array = located(path.where, [&] { return read_npy(path.text, task.request.limits); });
  arrays.emplace(name, array);
  // Expected values are often kept in more precision than T.
  task.choices.files.push_back({name, path.text, is_expected ? std::nullopt : std::optional(array.dtype), array.shape});
}

/// Files from the request, then those from the spec that the request has not replaced.
void read_files(Task& task) {
  const Problem& problem = task.spec.problem;
  std::vector<TensorSpec> readable = problem.inputs;
  std::ranges::copy_if(problem.outputs, std::back_inserter(readable),
                       [](auto& output) { return output.init.has_value(); });
  const auto take = [&](const auto& given, const std::vector<TensorSpec>& allowed, bool is_expected) {
    for (const auto& [name, path] : given) {
      if (find_named(allowed, name) == nullptr) {
        reject({}, "{} has no {} '{}'{}", task.spec.name, is_expected ? "output" : "input", name,
               suggestion(name, names_of(allowed)));
      }
      if ((is_expected ? task.expected : task.supplied).contains(name)) reject({}, "'{}' is given two files", name);
      read_tensor_file(task, name, {path}, is_expected);
    }
  };
  take(task.request.inputs, readable, false);
  take(task.request.expected, problem.outputs, true);
  for (const TensorSpec& tensor : readable) {
    if (tensor.init && tensor.init->kind == InitSpec::Kind::file) {
      read_tensor_file(task, tensor.name, {tensor.init->path, tensor.init->where}, false);
    }
  }
  for (const auto& [name, path] : problem.expect) read_tensor_file(task, name, path, true);
}

/// Rounding to another float width is allowed, with a note. A value that would become a different one is not.
Array convert_file(const Array& array, const Tensor& tensor, const std::string& path, Result& result) {
  if (array.dtype == tensor.dtype) return array;
  for_each_chunk(array.count(), [&](int64_t position, int64_t length) {
    for (const double value : array.values(position, length)) {
      if (!holds(tensor.dtype, value)) {
        reject({path}, "'{}' is {}, which cannot hold the file's {} at {}", tensor.name, name_of(tensor.dtype), value,
               to_string(unravel(position, array.shape)));
      }
      ++position;
    }
  });
  result.note(
      kiln::format("'{}' was converted from {} to {}", tensor.name, name_of(array.dtype), name_of(tensor.dtype)));
  return array.as(tensor.dtype);
}

std::vector<const VariantSpec*> candidates(const Task& task) {
  const Spec& spec = task.spec;
  const std::string& name = task.request.variant;
  std::vector<const VariantSpec*> found;
  std::vector<std::string> known;
  for (const auto* list : {&spec.variants, &spec.inherited}) {
    for (const VariantSpec& variant : *list) {
      known.push_back(variant.name);
      const bool automatic = name.empty() && (list == &spec.variants || spec.variants.empty());
      if (automatic || (variant.name == name && found.empty())) found.push_back(&variant);
    }
  }
  if (known.empty()) reject({spec.path}, "{} has no variants, so there is nothing to run", spec.name);
  if (found.empty()) reject({spec.path}, "unknown variant '{}'{}", name, suggestion(name, known));
  return found;
}

/// Fails on a setting that names nothing: no dim, no scalar, and no param of these variants.
void check_settings(const Task& task, const std::vector<const VariantSpec*>& variants) {
  std::vector<std::string> known = names_of(task.instance.dims);
  std::ranges::move(names_of(task.instance.scalars), std::back_inserter(known));
  for (const VariantSpec* variant : variants) std::ranges::move(names_of(variant->params), std::back_inserter(known));
  for (const auto& setting : task.instance.param_settings) {
    if (std::ranges::count(known, setting.name) > 0) continue;
    reject({}, "'{}' is not a dim, a scalar or a param{}{}", setting.name,
           variants.size() == 1 ? " of the variant '" + variants[0]->name + "'" : "", suggestion(setting.name, known));
  }
}

Chosen build_variant(const Task& task, const VariantSpec& variant, std::vector<Plan> plans, Builder& builder,
                     Result& result) {
  plans.insert(plans.begin(), build_plan(variant.plan, task.instance, {.params = result.params}, task.request.limits));
  std::vector<Program> programs = build_programs(std::move(plans), builder, task.build_options());
  Chosen chosen{&variant, std::move(programs.front())};
  chosen.others.assign(std::make_move_iterator(programs.begin() + 1), std::make_move_iterator(programs.end()));

  report_kernels(chosen.program, result.kernels);
  for (const Program& other : chosen.others) report_kernels(other, result.helpers);
  for (const BuiltKernel& kernel : chosen.program.kernels) {
    for (const Diagnostic& warning : kernel.warnings) result.warn(to_string(warning.where) + ": " + warning.message);
  }
  return chosen;
}

}  // namespace

Task read_task(const Request& request, Result& result) {
  Task task{request, load_spec(request.spec, request.limits), {.case_name = request.case_name}};
  result.spec = task.spec.name;
  if (!request.dtype.empty()) task.choices.dtype = read_dtype(request.dtype, {});
  // Backwards, so that the last setting of a name is the one that is found.
  for (auto setting = request.settings.rbegin(); setting != request.settings.rend(); ++setting) {
    task.choices.settings.push_back({setting->name, {setting->value, {"-D " + setting->name}, request.limits}});
  }
  read_files(task);
  return task;
}

void specialise(Task& task, const Target& target, Result& result) {
  task.target = target;
  task.instance = instantiate(task.spec, task.choices, target);
  for (auto& [name, array] : task.supplied) {
    array = convert_file(array, *find_named(task.instance.scope.tensors, name),
                         find_named(task.choices.files, name)->path, result);
  }
  result.arch = target.arch_name;
  result.dtype = task.instance.dtype;
  result.dims = task.instance.dims;
  result.scalars = task.instance.scalars;
}

Chosen choose_variant(const Task& task, const std::vector<Plan>& others, Builder& builder, Result& result) {
  const std::vector<const VariantSpec*> variants = candidates(task);
  check_settings(task, variants);
  std::optional<Error> unsupported;
  for (const VariantSpec* variant : variants) {
    const auto params = resolve_params(*variant, task.instance, task.instance.param_settings);
    if (!applies(*variant, task.instance, params)) {
      result.skipped.push_back({variant->name, kiln::format("its 'when' does not hold: {}", variant->when.text())});
      continue;
    }
    check_settings(task, {variant});
    result.variant = variant->name;
    result.params = params;
    try {
      return build_variant(task, *variant, others, builder, result);
    } catch (const Error& error) {
      if (error.status != Status::unsupported || variants.size() == 1) throw;
      result.skipped.push_back({variant->name, error.what()});
      if (!unsupported) unsupported = error;
    }
  }
  result.variant.clear();
  if (unsupported) throw Error(*unsupported);
  if (variants.size() > 1)
    reject({task.spec.path}, "no variant of {} applies to these dims and this dtype", task.spec.name);
  reject(variants[0]->when.where(), "the variant '{}' does not apply here: it needs {}", variants[0]->name,
         variants[0]->when.text());
}

void report_kernels(const Program& program, std::vector<KernelReport>& reports) {
  for (const BuiltKernel& kernel : program.kernels) {
    reports.push_back({kernel.label, kernel.origin, kernel.compile_ms, kernel.binary.resources});
  }
}

}  // namespace kiln
