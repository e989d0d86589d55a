// What a launcher asks of the CUDA runtime and of cuBLAS, as steps.
#pragma once

#include <set>

#include "trace/launcher.hpp"
#include "trace/recorder.hpp"

namespace kiln {

/// Runs a plan, and gives the bytes of one of its tensors.
using ValueReader = std::function<std::string(const Plan&, size_t tensor)>;

/// What recording needs from outside.
struct TraceContext {
  Builder& builder;
  BuildOptions options;
  ValueReader read_values;  ///< empty where there are no values to run on
  std::function<void(std::span<const Datum>)> on_return;
};

class CudaCalls {
 public:
  /// `source` is that of the launcher's kernels.
  CudaCalls(Recorder& recorder, const BuiltLauncher& launcher, const KernelSource& source, const TraceContext& context)
      : recorder_(recorder), launcher_(launcher), source_(source), context_(context) {}

  /// Nothing if it is no call of these.
  std::optional<Datum> record(std::string_view name, const Datum& arguments);

 private:
  Datum launch(const Datum& given);
  Datum allow_shared(const Datum& given);
  Datum resources(const Datum& given);
  Datum occupancy(const Datum& given);
  Datum device(const Datum& given);
  Datum allocate(const Datum& given);
  Datum symbol(const Datum& given);
  Datum set_bytes(const Datum& given);
  Datum copy_bytes(const Datum& given);
  Datum write(const Datum& given);
  Datum read(const Datum& given);
  Datum item(const Datum& given);
  Datum tensor_at(const Datum& given);
  Datum tensor_map(const Datum& given);
  Datum multiply(const Datum& given);

  [[nodiscard]] KernelSource source_for(const Datum& kernel) const;
  [[nodiscard]] Resources resources_of(const Datum& kernel) const;
  [[nodiscard]] View bytes_at(const Datum& address, const Datum& count) const;
  std::string contents_of(const View& stretch);

  Recorder& recorder_;
  const BuiltLauncher& launcher_;
  const KernelSource& source_;
  const TraceContext& context_;
  std::map<std::string, int64_t> shared_allowed_;  ///< by kernel
  std::set<std::string> launched_;
  std::map<std::pair<size_t, size_t>, std::string> read_;  ///< by the tensor, and the steps that there were by then
  int64_t reads_ = 0;
  std::map<std::string, View> symbols_;  ///< each as far as it has been written
};

/// A kernel's name as NVRTC takes it, from the mangled name of a type that is declared in its body.
std::string kernel_name_of(const std::string& local_type, const Overloads& overloads = {});

}  // namespace kiln
