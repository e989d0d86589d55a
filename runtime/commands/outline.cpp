#include "commands/outline.hpp"

#include "select/search_space.hpp"

namespace kiln {

void outline_task(const Workload& workload, const Target& target, Outline& outline) {
  // Whatever goes wrong with one shape goes wrong again in its part, and is reported there.
  const auto with_shape = [&](const std::string& case_name, const std::function<void(const Workload&, Result&)>& work) {
    Workload shaped = workload;
    shaped.choices.case_name = case_name;
    Result ignored;
    attempt([&] {
      specialise(shaped, target, ignored);
      work(shaped, ignored);
    });
  };
  with_shape(workload.choices.case_name, [&](const Workload& shaped, Result&) {
    for (const VariantSpec* variant : requested_variants(shaped)) outline.variants.push_back(variant->name);
  });
  for (const std::string& name : chosen_cases(workload)) {
    int64_t& points = outline.cases.emplace_back(Named<int64_t>{name, 0}).value;
    if (!workload.request.portion.counts_points) continue;
    with_shape(name,
               [&](const Workload& shaped, Result& remarks) { points = std::ssize(search_space(shaped, remarks)); });
  }
}

}  // namespace kiln
