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
    for (const Step& step : program.plan.steps) {
      const auto* launch = std::get_if<Launch>(&step.action);
      if (launch == nullptr) continue;
      located(step.where, [&] {
        const BuiltKernel& kernel = program.kernels[launch->kernel];
        pack_arguments(*launch, kernel, {});
        check_launch(launch->geometry, kernel.binary.resources, options.target);
      });
    }
  }
  return programs;
}

}  // namespace kiln
