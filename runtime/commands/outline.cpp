#include "commands/outline.hpp"

#include "select/search_space.hpp"

namespace kiln {

void perform(const OutlineRequest& request, Engine& engine, OutlineResult& result) {
  const Workload workload = read_workload(request, result);
  result.device = engine.device(request.device).info();
  const Target& target = result.device->target;
  // Whatever goes wrong with one shape goes wrong again in its part, and is reported there.
  const auto with_shape = [&](const std::string& case_name,
                              const std::function<void(const Workload&, CompileResult&)>& work) {
    Workload shaped = workload;
    shaped.choices.case_name = case_name;
    CompileResult ignored;
    attempt([&] {
      specialise(shaped, target, ignored);
      work(shaped, ignored);
    });
  };
  with_shape(workload.choices.case_name, [&](const Workload& shaped, CompileResult&) {
    for (const VariantSpec* variant : requested_variants(shaped)) result.variants.push_back(variant->name);
  });
  for (const std::string& name : chosen_cases(workload, request.cases)) {
    int64_t& points = result.cases.emplace_back(Named<int64_t>{name, 0}).value;
    if (!request.counts_points) continue;
    with_shape(name, [&](const Workload& shaped, CompileResult& remarks) {
      points = std::ssize(search_space(shaped, remarks));
    });
  }
}

}  // namespace kiln
