#include "execute/program.hpp"

#include <utility>

#include "device/host/ptx/kernel.hpp"
#include "execute/arguments.hpp"
#include "os/process.hpp"

namespace kiln {

std::vector<BuiltKernel> build_kernels(std::span<const KernelSource> sources, Builder& builder,
                                       const BuildOptions& options) {
  std::vector<BuiltKernel> built = builder.build(sources, options);
  if (!options.target.on_host || options.bundle != nullptr) return built;
  if (const auto name = environment("KILN_HOST_CXX"); name && !find_program(*name)) {
    fail(Status::environment_error, {}, "KILN_HOST_CXX names '{}', which is not installed", *name);
  }
  for (size_t i = 0; i < built.size(); ++i) {
    const std::optional<Error> refusal = attempt([&] { builder.decode_once(built[i], ptx::decode_for_any_load); });
    if (!refusal) continue;
    KernelSource portable = sources[i];
    portable.options.emplace_back("-D__KILN_HOST__");
    const auto build_portable = [&] {
      builder.decode_once(built[i] = builder.build({&portable, 1}, options).front(), ptx::decode_for_any_load);
    };
    if (attempt(build_portable)) throw Error(*refusal);
    built[i].warnings.push_back(
        {.where = refusal->where,
         .message = kiln::format("{}, so the code for __KILN_HOST__ ran in its place", refusal->what())});
  }
  return built;
}

std::vector<Program> build_programs(std::vector<Plan> plans, Builder& builder, const BuildOptions& options) {
  std::vector<KernelSource> sources;
  for (const Plan& plan : plans) sources.insert(sources.end(), plan.kernels.begin(), plan.kernels.end());
  std::vector<BuiltKernel> built = build_kernels(sources, builder, options);

  std::vector<Program> programs;
  auto next = std::make_move_iterator(built.begin());
  for (Plan& plan : plans) {
    const auto first = std::exchange(next, next + std::ssize(plan.kernels));
    const Program& program = programs.emplace_back(Program{std::move(plan), {first, next}});
    const std::vector<KernelInterface> interfaces(program.kernels.begin(), program.kernels.end());
    check_launches(program.plan, [&](size_t i) -> auto& { return interfaces[i]; }, options.target);
  }
  return programs;
}

}  // namespace kiln
