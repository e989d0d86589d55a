#include "compile/builder.hpp"

#include <utility>

#include "base/clock.hpp"
#include "base/pack.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "compile/host_compiler.hpp"

namespace kiln {
namespace {

struct Task {
  CompileJob job;
  Digest key;
  const SourceMap* map;
  Binary binary;
  Origin origin = Origin::compiled;
  double milliseconds = 0;
};

/// The step's options as NVRTC takes them.
std::vector<std::string> checked_options(const KernelSource& source) {
  std::vector<std::string> options;
  for (const std::string& option : source.options) {
    // Headers found this way would escape the cache key.
    for (const std::string_view prefix :
         {"-I", "-include", "--include-path", "--pre-include", "-pch", "--pch", "-use-pch", "--use-pch"}) {
      if (!option.starts_with(prefix)) continue;
      reject(source.where, "the option '{}' is not allowed; list folders under 'include_dirs' and use #include",
             option);
    }
    // NVRTC always optimises, and refuses the flag that asks nvcc to.
    if (option.size() == 3 && option.starts_with("-O")) continue;
    options.push_back(option.starts_with("--define-macro=") ? replace_all(option, "--define-macro=", "-D") : option);
  }
  return options;
}

Error failure_of(const CompileOutcome& outcome, const Task& task) {
  if (!outcome.message.empty()) {
    return {outcome.status, kiln::format("{}: {}", task.job.name, outcome.message), task.map->step};
  }
  return task.job.backend == Backend::host ? emulation_failure(outcome.binary.log, *task.map)
                                           : compile_failure(outcome.binary.log, *task.map);
}

}  // namespace

std::vector<BuiltKernel> Builder::build(std::span<const KernelSource> sources, const BuildOptions& options) {
  std::vector<Unit> units;
  for (const KernelSource& source : sources) units.push_back(gather_unit(source, options.limits));

  std::vector<Task> tasks;
  std::map<Digest, size_t> task_of_key;
  const auto add_tasks = [&](Backend backend) {
    std::vector<size_t> indices;
    for (size_t i = 0; i < sources.size(); ++i) {
      CompileJob job{.backend = backend,
                     .arch = options.target.arch_name,
                     .name = sources[i].name,
                     .symbols = sources[i].symbols,
                     .options = checked_options(sources[i]),
                     .files = units[i].files,
                     .system_headers = units[i].system_headers,
                     .keep_ptx = options.keep_ptx};
      const Digest key = keys_.key_of(job);
      const auto [entry, fresh] = task_of_key.emplace(key, tasks.size());
      if (fresh) tasks.push_back({.job = std::move(job), .key = key, .map = &units[i].map});
      indices.push_back(entry->second);
    }
    return indices;
  };
  const std::vector<size_t> gpu_tasks = add_tasks(Backend::nvrtc);
  const std::vector<size_t> host_tasks = options.target.on_host ? add_tasks(Backend::host) : std::vector<size_t>{};

  std::vector<Task*> misses;
  for (Task& task : tasks) {
    if (const auto hit = cache_.find(task.key)) {
      task.binary = unpack<Binary>(*hit->bytes);
      task.origin = hit->origin;
    } else {
      misses.push_back(&task);
    }
  }
  parallel_for(std::ssize(misses), [&](int64_t i) {
    Task& task = *misses[i];
    const Stopwatch watch;
    CompileOutcome outcome = compiler_.compile(task.job, options.limits);
    if (outcome.status != Status::ok) throw failure_of(outcome, task);
    task.milliseconds = watch.seconds() * 1e3;
    task.binary = std::move(outcome.binary);
    cache_.store(task.key, pack(task.binary));
  });

  std::vector<BuiltKernel> kernels;
  for (size_t i = 0; i < sources.size(); ++i) {
    Task& task = tasks[gpu_tasks[i]];
    kernels.push_back({.label = sources[i].label,
                       .binary = task.binary,
                       .host_image = host_tasks.empty() ? "" : tasks[host_tasks[i]].binary.image,
                       .map = units[i].map,
                       .origin = std::exchange(task.origin, Origin::memory),
                       .compile_ms = std::exchange(task.milliseconds, 0),
                       .warnings = read_diagnostics(task.binary.log, units[i].map)});
  }
  return kernels;
}

}  // namespace kiln
