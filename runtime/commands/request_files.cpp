#include "commands/request_files.hpp"

#include <set>

#include "cache/bundle.hpp"
#include "os/user_files.hpp"
#include "source/unit.hpp"
#include "tensor/tensor_file.hpp"

namespace kiln {
namespace {

std::vector<const PlanSpec*> plans_of(const Spec& spec) {
  std::vector<const PlanSpec*> plans;
  for (const auto* plan : {&spec.problem.prepare, &spec.problem.reference, &spec.problem.verify}) {
    if (*plan) plans.push_back(&**plan);
  }
  for (const auto* variants : {&spec.variants, &spec.inherited}) {
    for (const VariantSpec& variant : *variants) plans.push_back(&variant.plan);
  }
  return plans;
}

KernelSource source_in(const Snippet& code) {
  KernelSource source{.where = code.where};
  source.fragments = {{Fragment::Kind::inline_code, code.text, code.where}};
  return source;
}

/// Whatever in these steps may include a file.
void add_sources(const std::vector<StepSpec>& steps, std::vector<KernelSource>& sources) {
  for_each_step(steps, [&](const StepSpec& step) {
    if (const auto* map = std::get_if<MapSpec>(&step.action)) sources.push_back(source_in(map->code));
    const auto* launcher = std::get_if<LauncherSpec>(&step.action);
    if (const auto* kernel = launcher != nullptr ? &launcher->function : std::get_if<KernelSpec>(&step.action)) {
      KernelSource& source = sources.emplace_back(source_of(*kernel));
      for (const auto& [name, value] : kernel->defines) source.defines.push_back({name, value.text});
    }
  });
}

}  // namespace

std::vector<std::string> files_read_by(const Request& request) {
  std::set<std::string> paths{request.spec, request.source.path};
  // The file at fault is the one that will be edited next.
  const auto tolerate = [&](const std::function<void()>& work) {
    if (const auto error = attempt(work)) paths.insert(error->where.file);
  };
  for (const auto* files : {&request.inputs, &request.expected}) {
    for (const auto& file : *files) paths.insert(tensor_file_path(file.value));
  }
  tolerate([&] {
    Spec spec = open_spec(request.spec, request.limits).spec;
    if (!request.source.path.empty()) spec = with_source_variant(spec, request.source, {}, request.limits);
    for (const auto& file : spec.files) paths.insert(file.name);
    for (const auto& file : spec.problem.expect) paths.insert(tensor_file_path(file.value.text));
    for (const auto* tensors : {&spec.problem.inputs, &spec.problem.outputs}) {
      for (const TensorSpec& tensor : *tensors) paths.insert(tensor.init ? tensor_file_path(tensor.init->path) : "");
    }
    std::vector<KernelSource> sources;
    for (const PlanSpec* plan : plans_of(spec)) {
      if (plan->prelude) sources.push_back(source_in(*plan->prelude));
      add_sources(plan->steps, sources);
    }
    for (const KernelSource& source : sources) {
      tolerate([&] {
        for (const auto& start : gather_unit(source, request.limits).map.starts) paths.insert(start.value.file);
      });
    }
  });
  return {paths.begin(), paths.end()};
}

SentFiles files_to_send(const Request& request) {
  SentFiles files;
  for (const std::string& path : files_read_by(request)) {
    if (file_exists(path)) files[sent_name(path)] = read_file(path);
  }
  return files;
}

}  // namespace kiln
