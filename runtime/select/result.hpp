#pragma once

#include <algorithm>
#include "base/fields.hpp"
#include "compile/builder.hpp"
#include "device/device.hpp"

namespace kiln {

/// What every answer has. After a failure an answer holds whatever was known by then.
struct Answer {
  std::optional<Error> error;
  std::string spec;
  std::optional<DeviceInfo> device;
  std::vector<std::string> notes;
  std::vector<std::string> warnings;

  [[nodiscard]] Status status() const { return error ? error->status : Status::ok; }

  void note(const std::string& text) { add_once(notes, text); }
  void warn(const std::string& text) { add_once(warnings, text); }

  KILN_FIELDS(error, spec, device, notes, warnings)

 private:
  static void add_once(std::vector<std::string>& lines, const std::string& text) {
    if (std::ranges::find(lines, text) == lines.end()) lines.push_back(text);
  }
};

struct KernelReport {
  std::string name;
  Origin origin = Origin::compiled;
  double compile_ms = 0;
  Resources resources;
  std::string emitted;  ///< what --emit asked for
  bool by_nvcc = false;

  KILN_FIELDS(name, origin, compile_ms, resources, emitted, by_nvcc)
};

/// The shape that was decided, the variant that was chosen for it, and its kernels.
struct CompileResult : Answer {
  std::string case_name;
  std::string variant;
  std::string tuning_record;  ///< the file that the variant and its params came from
  std::optional<DType> dtype;
  std::vector<Named<int64_t>> dims;
  std::vector<Named<double>> scalars;
  std::vector<Named<Value>> params;
  std::string arch;
  std::vector<KernelReport> kernels;        ///< the variant's
  std::vector<KernelReport> helpers;        ///< the reference's, the baseline's, and the like
  std::vector<Named<std::string>> skipped;  ///< variant: reason

  KILN_FIELDS_AFTER(Answer, case_name, variant, tuning_record, dtype, dims, scalars, params, arch, kernels, helpers,
                    skipped)
};

}  // namespace kiln
