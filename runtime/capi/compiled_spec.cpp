#include "capi/compiled_spec.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "select/tuning.hpp"

namespace kiln {
namespace {

/// Planning this many takes some milliseconds. A kernel that they all miss is compiled when its shape comes.
constexpr int64_t most_shapes_ahead = 1024;

}  // namespace

CompiledSpec::CompiledSpec(std::shared_ptr<LoadedSpec> loaded, Specialisation wanted)
    : loaded_(std::move(loaded)), wanted_(std::move(wanted)) {
  const Spec& spec = loaded_->spec();
  check_ranges(spec, wanted_.bounds);
  std::vector<Instance> shapes;
  for_each_shape(spec, wanted_.choices, loaded_->target(), wanted_.bounds, most_shapes_ahead,
                 [&](const Instance& instance) { shapes.push_back(instance); });
  start_from(shapes.front());

  if (!wanted_.background && shapes.size() > 1) compile_ahead(shapes);
  for (const Instance& shape : shapes) {
    with_error_suffix(kiln::format(" (for {})", describe_dims(shape.dims)), [&] {
      choose_for(shape, [&](const Configuration& choice) {
        make_room(wanted_.background ? Layout(plan_of(choice, shape)) : make_ready(choice, shape, true)->layout);
      });
      for (const Configuration& other : stand_ins_for(shape))
        attempt([&] { make_room(Layout(plan_of(other, shape))); });
    });
  }
  initial_ = plan_for(wanted_.choices, true);
}

void CompiledSpec::start_from(const Instance& largest) {
  variants_ = requested_variants(loaded_->spec(), wanted_.variant, largest);
  records_ = loaded_->records_for(largest);
  for (const DimRange& bound : wanted_.bounds) {
    wanted_.choices.settings.insert(wanted_.choices.settings.begin(),
                                    {bound.name, Expression(find_named(largest.dims, bound.name)->value)});
  }
}

void CompiledSpec::compile_ahead(const std::vector<Instance>& shapes) {
  std::map<std::string, KernelSource> distinct;
  // All at once, to compile in parallel. Any failure comes again for the shape that it belongs to.
  attempt([&] {
    for (const Instance& shape : shapes) {
      choose_for(shape, [&](const Configuration& choice) {
        for (KernelSource& source : plan_of(choice, shape).kernels) distinct.emplace(identity_of(source), source);
      });
    }
    std::vector<KernelSource> sources;
    for (auto& entry : distinct) sources.push_back(std::move(entry.second));
    keep(sources, true);
  });
}

void CompiledSpec::make_room(const Layout& layout) {
  workspace_bytes_ = std::max(workspace_bytes_, layout.workspace_bytes);
  flag_bytes_ = std::max(flag_bytes_, layout.flag_bytes);
}

void CompiledSpec::check_setting(const Named<Value>& setting) const {
  const Problem& problem = loaded_->spec().problem;
  const auto& [name, value] = setting;
  if (find_named(problem.scalars, name) != nullptr) return;
  const DimRange* bound = find_named(wanted_.bounds, name);
  if (bound == nullptr) {
    if (find_named(problem.dims, name) != nullptr)
      reject({}, "{} is fixed: it was given no bounds when specialising", name);
    std::vector<std::string> known = names_of(wanted_.bounds);
    std::ranges::move(names_of(problem.scalars), std::back_inserter(known));
    reject({}, "'{}' is not a dim or a scalar{}", name, suggestion(name, known));
  }
  if (to_number(value) < static_cast<double>(bound->low) || to_number(value) > static_cast<double>(bound->high)) {
    reject({}, "{} is {}, outside the bounds [{}, {}] that it was specialised for", name, to_source(value), bound->low,
           bound->high);
  }
}

std::shared_ptr<const ReadyPlan> CompiledSpec::plan_for(const InstanceOptions& choices, bool may_stand_in) {
  const Instance instance = instantiate(loaded_->spec(), choices, loaded_->target());
  std::shared_ptr<ReadyPlan> ready;
  choose_for(instance, [&](const Configuration& choice) {
    if (may_stand_in && wanted_.background) ready = without_compiling(choice, instance);
    if (!ready) ready = make_ready(choice, instance, true);
  });
  return ready;
}

void CompiledSpec::choose_for(const Instance& instance, const std::function<void(const Configuration&)>& build) const {
  const Spec& spec = loaded_->spec();
  std::vector<Named<std::string>> skipped;
  choose({spec, instance, variants_, nearest_tuned(records_, spec, instance, variants_)}, skipped, build);
}

Plan CompiledSpec::plan_of(const Configuration& configuration, const Instance& instance) const {
  return loaded_->workload().plan(configuration.variant->plan, {.params = configuration.params}, &instance);
}

std::vector<Configuration> CompiledSpec::stand_ins_for(const Instance& instance) const {
  std::vector<Configuration> found;
  std::vector<Named<std::string>> skipped;
  for (const VariantSpec* variant : wanted_.background ? variants_ : Variants{}) {
    if (auto choice = first_choice({variant}, instance, instance.param_settings, skipped)) found.push_back(*choice);
  }
  return found;
}

std::shared_ptr<ReadyPlan> CompiledSpec::make_ready(const Configuration& configuration, const Instance& instance,
                                                    bool may_compile) {
  auto ready = std::make_shared<ReadyPlan>(ReadyPlan{configuration.variant->name, plan_of(configuration, instance)});
  ready->kernels = keep(ready->plan.kernels, may_compile);
  check_launches(ready->plan, [&](size_t i) -> const KernelInterface& { return *ready->kernels[i]; }, loaded_->card());
  return ready;
}

std::shared_ptr<ReadyPlan> CompiledSpec::without_compiling(const Configuration& configuration,
                                                           const Instance& instance) {
  std::shared_ptr<ReadyPlan> ready;
  const auto failure = attempt([&] { ready = make_ready(configuration, instance, false); });
  if (!failure || failure->status != Status::unsupported) return ready;
  for (const Configuration& other : stand_ins_for(instance)) {
    if (other == configuration || attempt([&] { ready = make_ready(other, instance, false); })) continue;
    ready->awaited = build_later(plan_of(configuration, instance).kernels);
    break;
  }
  return ready;
}

std::shared_future<bool> CompiledSpec::build_later(std::vector<KernelSource> sources) {
  std::string key;
  for (const KernelSource& source : sources) key += identity_of(source);
  const std::scoped_lock lock(mutex_);
  std::shared_future<bool>& build = builds_[key];
  if (build.valid()) return build;
  return build = std::async(std::launch::async, [this, sources = std::move(sources)] {
           const std::scoped_lock turn(session().background);
           const auto failure = attempt([&] { keep(sources, true); });
           if (failure) session().warn(kiln::format("a stand-in stays in use: {}", failure->what()));
           return !failure;
         });
}

LoadedKernels CompiledSpec::keep(std::span<const KernelSource> sources, bool may_compile) {
  LoadedKernels kernels = loaded_->kernels(sources, may_compile);
  const std::scoped_lock lock(mutex_);
  kept_.insert(kernels.begin(), kernels.end());
  return kernels;
}

}  // namespace kiln
