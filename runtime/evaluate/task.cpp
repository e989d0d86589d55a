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

}  // namespace

Task read_task(const Request& request, Answer& answer) {
  auto [spec, bundle] = open_spec(request.spec, request.limits);
  Task task{request, std::move(spec), std::move(bundle), {.case_name = request.case_name}};
  answer.spec = task.spec.name;
  if (!request.dtype.empty()) task.choices.dtype = read_dtype(request.dtype, {});
  // Backwards, so that the last setting of a name is the one that is found.
  for (auto setting = request.settings.rbegin(); setting != request.settings.rend(); ++setting) {
    task.choices.settings.push_back({setting->name, {setting->value, {"-D " + setting->name}, request.limits}});
  }
  read_files(task);
  return task;
}

void aim(Task& task, const Target& target) {
  task.target = task.bundle ? task.bundle->target_for(target).target : target;
}

void specialise(Task& task, const Target& target, Result& result) {
  aim(task, target);
  task.instance = instantiate(task.spec, task.choices, task.target);
  for (auto& [name, array] : task.supplied) {
    array = convert_file(array, *find_named(task.instance.scope.tensors, name),
                         find_named(task.choices.files, name)->path, result);
  }
  result.case_name = task.choices.case_name;
  result.arch = task.target.arch_name;
  result.dtype = task.instance.dtype;
  result.dims = task.instance.dims;
  result.scalars = task.instance.scalars;
}

std::vector<std::string> chosen_cases(const Task& task) {
  const std::vector<std::string> known = names_of(task.spec.cases);
  for (const std::string& name : task.request.cases) {
    if (std::ranges::count(known, name) > 0) continue;
    reject({task.spec.path}, "unknown case '{}'{}", name, suggestion(name, known));
  }
  if (!task.request.cases.empty()) return task.request.cases;
  const bool has_shape = !task.choices.files.empty() || std::ranges::any_of(task.request.settings, [&](auto& setting) {
    return find_named(task.spec.problem.dims, setting.name) != nullptr;
  });
  return has_shape || known.empty() ? std::vector<std::string>{""} : known;
}

void report_kernels(const Program& program, std::vector<KernelReport>& reports) {
  for (const BuiltKernel& kernel : program.kernels) {
    reports.push_back({kernel.label, kernel.origin, kernel.compile_ms, kernel.binary.resources});
  }
}

}  // namespace kiln
