#include "execute/program.hpp"

#include <utility>

#include "execute/arguments.hpp"

namespace kiln {

std::vector<Program> build_programs(std::vector<Plan> plans, Builder& builder, const BuildOptions& options) {
  std::vector<KernelSource> sources;
  for (const Plan& plan : plans) sources.insert(sources.end(), plan.kernels.begin(), plan.kernels.end());
  std::vector<BuiltKernel> built = builder.build(sources, options);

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
