#include "compile/builder.hpp"

#include <utility>

#include "base/clock.hpp"
#include "base/pack.hpp"
#include "base/text.hpp"
#include "compile/architecture.hpp"
#include "compile/options.hpp"
#include "compile/stored_binary.hpp"
#include "os/parallel.hpp"

namespace kiln {
namespace {

struct BuildTask {
  CompileJob job;
  Digest key;
  const SourceMap* map;
  bool may_fall_back = false;  ///< to nvcc
  Binary binary;
  Origin origin = Origin::compiled;
  double milliseconds = 0;
};

std::string key_with_nvcc(CompileJob job, KeyMaker& keys) {
  job.uses_nvcc = true;
  return std::string(bytes_of(keys.key_of(job)));
}

/// An entry whose checksum holds may still not be a binary; that is a miss too.
bool take_cached(BuildTask& task, Cache& cache, KeyMaker& keys, Reach reach) {
  const auto hit = cache.find(task.key, reach);
  if (!hit || attempt([&] { task.binary = from_payload(*hit->bytes); })) return false;
  // What nvcc built in NVRTC's place is under NVRTC's key, which does not cover nvcc.
  const bool fell_back = !task.binary.nvrtc_log.empty();
  if (fell_back && !(task.may_fall_back && keys.has_nvcc() && task.binary.nvcc_key == key_with_nvcc(task.job, keys)))
    return false;
  task.origin = hit->origin;
  return true;
}

CompileOutcome compile_for_its_instructions(CompileJob job, Compiler& compiler, const Limits& limits) {
  CompileOutcome outcome = compiler.compile(job, limits);
  if (const auto arch = architecture_needed(job.arch, outcome.binary.log)) {
    job.arch = *arch;
    outcome = compiler.compile(job, limits);
  }
  outcome.binary.arch = job.arch;
  return outcome;
}

/// nvcc's outcome, unless it only lacks a header that NVRTC did not need.
CompileOutcome fall_back(CompileJob job, CompileOutcome failed, Compiler& compiler, const Limits& limits) {
  job.uses_nvcc = true;
  CompileOutcome outcome = compile_for_its_instructions(std::move(job), compiler, limits);
  if (contains(outcome.binary.log, "No such file or directory")) return failed;
  outcome.binary.nvrtc_log = std::move(failed.binary.log);
  return outcome;
}

void compile_once(BuildTask& task, Compiler& compiler, Cache& cache, KeyMaker& keys, const Limits& limits) {
  const Cache::Claim claim = cache.claim(task.key, Deadline(limits.compile_seconds));
  if (take_cached(task, cache, keys, Reach::shared)) return;
  const Stopwatch watch;
  CompileOutcome outcome = compile_for_its_instructions(task.job, compiler, limits);
  const bool falls_back = outcome.may_need_nvcc && task.may_fall_back && keys.has_nvcc();
  if (falls_back) outcome = fall_back(task.job, std::move(outcome), compiler, limits);
  if (!outcome.message.empty()) fail(outcome.status, task.map->step, "{}: {}", task.job.name, outcome.message);
  if (outcome.status != Status::ok) throw compile_failure(outcome.binary.log, *task.map);
  task.milliseconds = watch.seconds() * 1e3;
  task.binary = std::move(outcome.binary);
  if (falls_back || task.job.uses_nvcc) task.binary.nvcc_key = key_with_nvcc(task.job, keys);
  cache.store(task.key, to_payload(task.binary), Reach::shared);
}

std::string fallback_note(const KernelSource& source, const Binary& binary, const SourceMap& map) {
  if (binary.nvrtc_log.empty()) return "";
  const Error error = compile_failure(binary.nvrtc_log, map);
  const std::string_view reason = error.what();
  return kiln::format("nvcc built {}, since NVRTC cannot: {}: {}", source.label, to_string(error.where),
                      reason.substr(0, reason.find(". ")));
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

void Builder::decode_once(BuiltKernel& kernel, Decode decode) {
  const Binary& binary = kernel.binary;
  const std::string key = pack(binary.ptx, binary.entry, binary.symbols, kernel.map.step, kernel.map.starts);
  const std::scoped_lock lock(mutex_);
  const auto* known = decoded_.find(key);
  kernel.decoded = known != nullptr ? *known : decode(kernel);
  if (known == nullptr) decoded_.put(key, kernel.decoded, std::ssize(key));
}

std::vector<BuiltKernel> Builder::build(std::span<const KernelSource> sources, const BuildOptions& options) {
  if (options.bundle != nullptr) return take_bundled(sources, *options.bundle);
  std::vector<Unit> units;
  for (const KernelSource& source : sources) units.push_back(gather_unit(source, options.limits));

  std::vector<BuildTask> tasks;
  std::map<Digest, size_t> task_of_key;
  std::vector<size_t> indices;
  for (size_t i = 0; i < sources.size(); ++i) {
    // Generated kernels are written for NVRTC.
    const std::string compiler = !sources[i].interface.empty() ? "nvrtc"
                                 : options.compiler.empty()    ? sources[i].compiler
                                                               : options.compiler;
    CompileJob job{.arch = choose_architecture(sources[i], units[i].files, options.target),
                   .name = sources[i].name,
                   .symbols = sources[i].symbols,
                   .options = nvrtc_options(sources[i], options.limits.trust, units[i].files),
                   .files = units[i].files,
                   .system_headers = units[i].system_headers,
                   .keep_ptx = options.keep_ptx || options.target.on_host,
                   .members = sources[i].members,
                   .linked_sources = units[i].linked_sources,
                   .libraries = units[i].libraries,
                   .uses_nvcc = compiler == "nvcc"};
    if (options.line_info || options.target.on_host) job.options.emplace_back("-lineinfo");
    // A step may be at fault for asking for nvcc, but not for a missing toolkit.
    const Digest key = with_location(job.uses_nvcc ? sources[i].where : Location{}, [&] { return keys_.key_of(job); });
    const auto [entry, fresh] = task_of_key.emplace(key, tasks.size());
    if (fresh)
      tasks.push_back({.job = std::move(job), .key = key, .map = &units[i].map, .may_fall_back = compiler.empty()});
    indices.push_back(entry->second);
  }

  std::vector<BuildTask*> misses;
  for (BuildTask& task : tasks) {
    if (take_cached(task, cache_, keys_, Reach::local)) continue;
    if (!options.may_compile) fail(Status::unsupported, task.map->step, "{} has not been compiled", task.job.name);
    misses.push_back(&task);
  }
  parallel_for(std::ssize(misses),
               [&](int64_t i) { compile_once(*misses[i], compiler_, cache_, keys_, options.limits); });

  std::vector<BuiltKernel> kernels;
  for (size_t i = 0; i < sources.size(); ++i) {
    BuildTask& task = tasks[indices[i]];
    kernels.push_back({.label = sources[i].label,
                       .binary = task.binary,
                       .map = units[i].map,
                       .origin = std::exchange(task.origin, Origin::memory),
                       .compile_ms = std::exchange(task.milliseconds, 0),
                       .warnings = read_diagnostics(task.binary.log, units[i].map),
                       .note = fallback_note(sources[i], task.binary, units[i].map)});
  }
  return kernels;
}

}  // namespace kiln
