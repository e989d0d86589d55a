#include "capi/loaded_spec.hpp"

#include "select/tuning.hpp"

namespace kiln {

LoadedSpec::LoadedSpec(std::shared_ptr<Session> session, OpenedSpec opened)
    : session_(std::move(session)),
      workload_{.request = request_,
                .spec = std::move(opened.spec),
                .bundle = std::move(opened.bundle),
                .device_name = session_->device().info().name,
                .tuning = session_->tuning(),
                .builder = &session_->builder()} {
  set_target(workload_, session_->device().info().target);
}

LoadedKernels LoadedSpec::kernels(std::span<const KernelSource> sources, bool may_compile) {
  LoadedKernels found(sources.size());
  std::vector<KernelSource> missing;
  std::unique_lock lock(mutex_);
  for (size_t i = 0; i < sources.size(); ++i) {
    if (const auto known = in_use_.find(identity_of(sources[i])); known != in_use_.end())
      found[i] = known->second.lock();
    if (!found[i]) missing.push_back(sources[i]);
  }
  lock.unlock();
  if (missing.empty()) return found;

  BuildOptions options = workload_.build_options();
  options.may_compile = may_compile;
  const LoadedKernels loaded = session_->load(missing, options);

  lock.lock();
  std::erase_if(in_use_, [](const auto& entry) { return entry.second.expired(); });
  for (size_t i = 0, next = 0; i < sources.size(); ++i) {
    if (found[i]) continue;
    // Another thread may have loaded it meanwhile.
    std::weak_ptr<const LoadedKernel>& known = in_use_[identity_of(sources[i])];
    found[i] = known.lock();
    if (!found[i]) known = found[i] = loaded[next];
    ++next;
  }
  lock.unlock();
  return found;
}

std::vector<Named<TuningRecord>> LoadedSpec::records_for(const Instance& instance) const {
  if (!workload_.bundle && !workload_.tuning.knows(spec().name)) return {};
  Workload workload = workload_;
  workload.instance = instance;
  Answer remarks;
  std::vector<Named<TuningRecord>> records = read_records(workload, remarks);
  for (const std::string& warning : remarks.warnings) session_->warn(warning);
  return records;
}

}  // namespace kiln
