#include "select/workload.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "os/embedded.hpp"
#include "source/python.hpp"
#include "spec/reader.hpp"
#include "tensor/compare.hpp"
#include "tensor/convert.hpp"
#include "tensor/tensor_file.hpp"

namespace kiln {
namespace {

/// The extents that the spec and -D decide, whatever the files hold.
std::vector<std::optional<int64_t>> known_extents(const TensorSpec& tensor, const Workload& workload) {
  // An expression that fails here needs a value that is not known yet. A faulty one is reported when dims are decided.
  Scope scope;
  for (const auto& constant : workload.spec.problem.constants) {
    attempt([&] { scope.values[constant.name] = constant.value.value(scope); });
  }
  for (const DimSpec& dim : workload.spec.problem.dims) {
    const auto* setting = find_named(workload.choices.settings, dim.name);
    if (setting == nullptr && dim.kind == DimSpec::Kind::free) continue;
    attempt([&] { scope.values[dim.name] = (setting != nullptr ? setting->value : dim.value).integer(scope); });
  }
  std::vector<std::optional<int64_t>> extents(tensor.shape.size());
  for (size_t axis = 0; axis < extents.size(); ++axis)
    attempt([&] { extents[axis] = tensor.shape[axis].integer(scope); });
  return extents;
}

/// Reads the files for one of a workload's two sets of arrays.
struct FileReader {
  Workload& workload;
  Answer& answer;
  std::vector<TensorSpec> tensors;
  bool is_expected;
  Arrays& arrays = is_expected ? workload.expected : workload.supplied;

  void read(const std::string& name, const Snippet& reference) const {
    if (arrays.contains(name)) return;
    const WantedTensor wanted{name, known_extents(*find_named(tensors, name), workload)};
    const TensorFile file = with_location(
        reference.where, [&] { return read_tensor_file(reference.text, wanted, workload.request.limits); });
    arrays.emplace(name, file.array);
    for (const std::string& note : file.notes) answer.note(kiln::format("{}: {}", file.path, note));
    for (const std::string& warning : file.warnings) answer.warn(kiln::format("{}: {}", file.path, warning));
    // Expected values are often kept in more precision than T.
    const bool tells_dtype = file.is_typed && !is_expected;
    workload.choices.files.push_back(
        {name, file.path, tells_dtype ? std::optional(file.array.dtype) : std::nullopt, file.array.shape});
  }

  /// A file that is given no name stands for each tensor that it holds.
  void read_requested(const std::vector<Named<std::string>>& files) const {
    const char* role = is_expected ? "output" : "input";
    for (const auto& [name, path] : files) {
      if (name.empty()) continue;
      if (find_named(tensors, name) == nullptr) {
        reject({}, "{} has no {} '{}'{}", workload.spec.name, role, name, suggestion(name, names_of(tensors)));
      }
      if (arrays.contains(name)) reject({}, "'{}' is given two files", name);
      read(name, {path});
    }
    for (const auto& [name, path] : files) {
      if (!name.empty()) continue;
      std::vector<std::string> members = list_tensor_file(path, workload.request.limits);
      std::erase_if(members, [&](const std::string& member) { return find_named(tensors, member) == nullptr; });
      if (members.empty()) {
        reject({path}, "no tensor in the file has the name of an {} ({}); write NAME=FILE", role,
               join(names_of(tensors)));
      }
      for (const std::string& member : members) read(member, {path});
      answer.note(kiln::format("{} gave {}", path, join(members)));
    }
  }
};

/// Files from the request, then those from the spec that the request has not replaced.
void read_files(Workload& workload, Answer& answer) {
  const Problem& problem = workload.spec.problem;
  FileReader inputs{workload, answer, problem.inputs, false};
  std::ranges::copy_if(problem.outputs, std::back_inserter(inputs.tensors),
                       [](auto& output) { return output.init.has_value(); });
  const FileReader expected{workload, answer, problem.outputs, true};
  inputs.read_requested(workload.request.inputs);
  expected.read_requested(workload.request.expected);

  for (const TensorSpec& tensor : inputs.tensors) {
    if (tensor.init && tensor.init->kind == InitSpec::Kind::file) {
      inputs.read(tensor.name, {tensor.init->path, tensor.init->where});
    }
  }
  for (const auto& [name, path] : problem.expect) expected.read(name, path);
}

void warn_of_merging(const Array& before, const Array& after, const FileShape& file, Answer& answer) {
  const Merging merging = measure_merging(before, after);
  // Among many values, a few merge by chance.
  if (100 * (merging.distinct_before - merging.distinct_after) <= merging.distinct_before) return;
  answer.warn(kiln::format("{}: as {}, {} distinct values {}of '{}' became {}; values up to {:.3g} apart are now equal",
                           file.path, name_of(after.dtype), merging.distinct_before,
                           merging.sampled < before.count() ? "in a sample " : "", file.name, merging.distinct_after,
                           merging.widest));
}

/// Rounding to a float is allowed, with a note. A value that would become a different one is not.
Array convert_file(const Array& array, const Tensor& tensor, const FileShape& file, CompileResult& result) {
  if (array.dtype == tensor.dtype) return array;
  if (const auto at = first_not_held(array, tensor.dtype)) {
    reject(
        {file.path}, "'{}' is {}, which cannot hold the file's {} at {}", tensor.name, name_of(tensor.dtype),
        exceeds_double(array.dtype) ? kiln::format("{:.0f}", exact_at(array, *at)) : kiln::format("{}", array.at(*at)),
        to_string(unravel(*at, array.shape)));
  }
  // Text with so large a value comes as f64 only if it is not all integers of one type, which rounding may have hidden.
  if (!file.dtype && array.dtype == DType::f64 && exceeds_double(tensor.dtype) &&
      summarise(array).largest >= first_inexact_integer) {
    reject({file.path}, "'{}' is {}, which cannot hold the file's largest values exactly", tensor.name,
           name_of(tensor.dtype));
  }
  if (file.dtype) {
    result.note(
        kiln::format("'{}' was converted from {} to {}", tensor.name, name_of(array.dtype), name_of(tensor.dtype)));
  }
  Array converted = array.as(tensor.dtype);
  if (is_floating(tensor.dtype)) warn_of_merging(array, converted, file, result);
  return converted;
}

/// A Python file also says which function is called, and how it is built.
SourceRequest as_python_has_it(const Request& request, Answer& answer) {
  SourceRequest source = request.source;
  if (!is_python_path(source.path)) return source;
  const PythonExtension extension = read_python_extension(
      read_text(source.path, {request.limits.source_bytes, "--max-source-bytes"}, request.limits.trust), source.path);
  if (extension.other_work && source.function.empty()) throw Error(*extension.other_work);
  if (extension.other_work) answer.warn(to_string(extension.other_work->where) + ": the rest of `forward` is left out");
  if (source.function.empty()) source.function = extension.function;
  source.options.insert(source.options.begin(), extension.flags.begin(), extension.flags.end());
  return source;
}

}  // namespace

Plan Workload::plan(const PlanSpec& steps, PlanOptions options, const Instance* other) const {
  options.trace = [&](const LauncherCall& call) { return trace_call(call, {*builder, build_options(), read_values}); };
  return build_plan(steps, other != nullptr ? *other : instance, options, request.limits);
}

Workload read_workload(const Request& request, Answer& answer) {
  auto [spec, bundle] = open_spec(request.spec, request.limits);
  if (!request.problem.empty()) check_candidate(spec, request.problem, request.limits);
  if (!request.source.path.empty()) {
    if (bundle) reject({request.spec}, "a bundle takes no --source; give the spec that it was made from");
    spec = with_source_variant(spec, as_python_has_it(request, answer), names_of(request.settings), request.limits);
  }
  Workload workload{request, std::move(spec), std::move(bundle), {.case_name = request.case_name}};
  answer.spec = workload.spec.name;
  if (!request.dtype.empty()) workload.choices.dtype = read_dtype(request.dtype, {});
  // Backwards, so that the last setting of a name is the one that is found.
  for (auto setting = request.settings.rbegin(); setting != request.settings.rend(); ++setting) {
    workload.choices.settings.push_back({setting->name, {setting->value, {"-D " + setting->name}, request.limits}});
  }
  read_files(workload, answer);
  return workload;
}

void set_target(Workload& workload, const Target& target) {
  workload.card = target;
  workload.target = workload.bundle ? workload.bundle->target_for(target).target : target;
}

void specialise(Workload& workload, const Target& target, CompileResult& result) {
  set_target(workload, target);
  workload.instance = instantiate(workload.spec, workload.choices, workload.target);
  for (auto& [name, array] : workload.supplied) {
    array = convert_file(array, *find_named(workload.instance.scope.tensors, name),
                         *find_named(workload.choices.files, name), result);
  }
  result.case_name = workload.choices.case_name;
  result.arch = workload.target.arch_name;
  result.dtype = workload.instance.dtype;
  result.dims = workload.instance.dims;
  result.scalars = workload.instance.scalars;
}

std::vector<std::string> chosen_cases(const Workload& workload, const std::vector<std::string>& asked) {
  const std::vector<std::string> known = names_of(workload.spec.cases);
  for (const std::string& name : asked) {
    if (std::ranges::count(known, name) > 0) continue;
    reject({workload.spec.path}, "unknown case '{}'{}", name, suggestion(name, known));
  }
  if (!asked.empty()) return asked;
  const bool has_shape =
      !workload.choices.files.empty() || std::ranges::any_of(workload.request.settings, [&](auto& setting) {
        return find_named(workload.spec.problem.dims, setting.name) != nullptr;
      });
  return has_shape || known.empty() ? std::vector<std::string>{""} : known;
}

void report_kernels(const Program& program, std::vector<KernelReport>& reports) {
  for (const BuiltKernel& kernel : program.kernels) {
    reports.push_back(
        {kernel.label, kernel.origin, kernel.compile_ms, kernel.binary.resources, "", !kernel.binary.nvcc_key.empty()});
  }
}

}  // namespace kiln
