#include "evaluate/outline.hpp"

#include "evaluate/search_space.hpp"

namespace kiln {

void outline_task(const Task& task, const Target& target, Outline& outline) {
  // Whatever goes wrong with one shape goes wrong again in its part, and is reported there.
  const auto with_shape = [&](const std::string& case_name, const std::function<void(const Task&, Result&)>& work) {
    Task shaped = task;
    shaped.choices.case_name = case_name;
    Result ignored;
    attempt([&] {
      specialise(shaped, target, ignored);
      work(shaped, ignored);
    });
  };
  with_shape(task.choices.case_name, [&](const Task& shaped, Result&) {
    for (const VariantSpec* variant : requested_variants(shaped)) outline.variants.push_back(variant->name);
  });
  for (const std::string& name : chosen_cases(task)) {
    int64_t& points = outline.cases.emplace_back(Named<int64_t>{name, 0}).value;
    if (!task.request.portion.counts_points) continue;
    with_shape(name, [&](const Task& shaped, Result& remarks) { points = std::ssize(search_space(shaped, remarks)); });
  }
}

}  // namespace kiln
