#include "capi/session.hpp"

#include "compile/local_compiler.hpp"
#include "compile/pool.hpp"
#include "os/process.hpp"

namespace kiln {
namespace {

std::unique_ptr<Compiler> make_compiler(const std::string& worker) {
  if (worker.empty()) return std::make_unique<LocalCompiler>();
  const std::optional<std::string> program = find_program(worker);
  if (!program) fail(Status::environment_error, {}, "the worker program '{}' cannot be found", worker);
  return std::make_unique<CompilerPool>(std::vector<std::string>{real_path(*program), compile_worker_command});
}

}  // namespace

Session::Session(SessionOptions options)
    : options_(std::move(options)),
      device_(open_device(options_.device, ContextUse::guest)),
      compiler_(make_compiler(options_.worker)),
      cache_(options_.cache),
      builder_(*this, cache_) {}

CompileOutcome Session::compile(const CompileJob& job, const Limits& limits) {
  ++compiles_;
  return compiler_->compile(job, limits);
}

LoadedKernels Session::load(std::span<const KernelSource> sources, const BuildOptions& options) {
  const std::vector<BuiltKernel> built = build_kernels(sources, builder_, options);
  if (const auto warning = cache_.take_warning()) warn(*warning);
  const auto entered = device_->enter();
  return load_kernels(built, *device_);
}

}  // namespace kiln
