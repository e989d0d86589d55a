#include "compile/builder.hpp"

#include <utility>

#include "base/clock.hpp"
#include "base/pack.hpp"
#include "base/text.hpp"
#include "compile/architecture.hpp"
#include "compile/options.hpp"
#include "os/parallel.hpp"

namespace kiln {
namespace {

struct BuildTask {
  CompileJob job;
  Digest key;
  const SourceMap* map;
  Binary binary;
  Origin origin = Origin::compiled;
  double milliseconds = 0;
};

Error failure_of(const CompileOutcome& outcome, const BuildTask& task) {
  if (!outcome.message.empty()) {
    return {outcome.status, kiln::format("{}: {}", task.job.name, outcome.message), task.map->step};
  }
  return compile_failure(outcome.binary.log, *task.map);
}

/// An entry whose checksum holds may still not be a binary; that is a miss too.
bool take_cached(BuildTask& task, Cache& cache, Reach reach) {
  const auto hit = cache.find(task.key, reach);
  if (!hit || attempt([&] { task.binary = unpack<Binary>(*hit->bytes); })) return false;
  task.origin = hit->origin;
  return true;
}

void compile_once(BuildTask& task, Compiler& compiler, Cache& cache, const Limits& limits) {
  const Cache::Claim claim = cache.claim(task.key, Deadline(limits.compile_seconds));
  if (take_cached(task, cache, Reach::shared)) return;
  const Stopwatch watch;
  CompileOutcome outcome = compiler.compile(task.job, limits);
  if (const auto arch = architecture_needed(task.job.arch, outcome.binary.log)) {
    task.job.arch = *arch;
    outcome = compiler.compile(task.job, limits);
  }
  if (outcome.status != Status::ok) throw failure_of(outcome, task);
  task.milliseconds = watch.seconds() * 1e3;
  task.binary = std::move(outcome.binary);
  task.binary.arch = task.job.arch;
  cache.store(task.key, pack(task.binary), Reach::shared);
}

std::vector<BuiltKernel> take_bundled(std::span<const KernelSource> sources, const BundleTarget& bundle) {
  std::vector<BuiltKernel> kernels;
  for (const KernelSource& source : sources) {
    const auto found = bundle.kernels.find(identity_of(source));
    if (found == bundle.kernels.end()) {
      fail(Status::unsupported, source.where, "the bundle has no {} for {}; make it again with this shape and dtype",
           source.label, bundle.name());
    }
    kernels.push_back({.label = source.label,
                       .binary = unpack<Binary>(found->second.binary, PackFormat::named),
                       .host_image = found->second.host_image,
                       .map = {.step = source.where},
                       .origin = Origin::bundle});
  }
  return kernels;
}

}  // namespace

BundledKernel to_bundled(const BuiltKernel& kernel) { return {pack_named(kernel.binary), kernel.host_image}; }

std::vector<BuiltKernel> Builder::build(std::span<const KernelSource> sources, const BuildOptions& options) {
  if (options.bundle != nullptr) return take_bundled(sources, *options.bundle);
  std::vector<Unit> units;
  for (const KernelSource& source : sources) units.push_back(gather_unit(source, options.limits));

  std::vector<BuildTask> tasks;
  std::map<Digest, size_t> task_of_key;
  std::vector<size_t> indices;
  for (size_t i = 0; i < sources.size(); ++i) {
    CompileJob job{.arch = choose_architecture(sources[i], units[i].files, options.target),
                   .name = sources[i].name,
                   .symbols = sources[i].symbols,
                   .options = nvrtc_options(sources[i], options.limits.trust, units[i].files),
                   .files = units[i].files,
                   .system_headers = units[i].system_headers,
                   .keep_ptx = options.keep_ptx || options.target.on_host,
                   .members = sources[i].members};
    if (options.line_info || options.target.on_host) job.options.emplace_back("-lineinfo");
    const Digest key = keys_.key_of(job);
    const auto [entry, fresh] = task_of_key.emplace(key, tasks.size());
    if (fresh) tasks.push_back({.job = std::move(job), .key = key, .map = &units[i].map});
    indices.push_back(entry->second);
  }

  std::vector<BuildTask*> misses;
  for (BuildTask& task : tasks) {
    if (take_cached(task, cache_, Reach::local)) continue;
    if (!options.may_compile) fail(Status::unsupported, task.map->step, "{} has not been compiled", task.job.name);
    misses.push_back(&task);
  }
  parallel_for(std::ssize(misses), [&](int64_t i) { compile_once(*misses[i], compiler_, cache_, options.limits); });

  std::vector<BuiltKernel> kernels;
  for (size_t i = 0; i < sources.size(); ++i) {
    BuildTask& task = tasks[indices[i]];
    kernels.push_back({.label = sources[i].label,
                       .binary = task.binary,
                       .map = units[i].map,
                       .origin = std::exchange(task.origin, Origin::memory),
                       .compile_ms = std::exchange(task.milliseconds, 0),
                       .warnings = read_diagnostics(task.binary.log, units[i].map)});
  }
  return kernels;
}

}  // namespace kiln
