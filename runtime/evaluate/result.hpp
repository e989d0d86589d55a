#pragma once

#include <algorithm>

#include "device/device.hpp"
#include "evaluate/compare.hpp"

namespace kiln {

struct KernelReport {
  std::string name;
  Origin origin = Origin::compiled;
  double compile_ms = 0;
  Resources resources;
  std::string emitted;  ///< what --emit asked for
};

struct OutputReport {
  std::string name;
  DType dtype = DType::f32;
  Shape shape;
  std::optional<Comparison> comparison;
  Tolerance tolerance;
  std::string file;  ///< where it was written
};

struct Measurement {
  double median_us = 0;
  double p10_us = 0;
  double p90_us = 0;
  int64_t samples = 0;
  bool as_graph = false;
};

/// What a variant takes to run.
struct Cost {
  std::string variant;
  int64_t launches = 0;
  int64_t peak_bytes = 0;
  std::optional<Measurement> time;
};

/// The answer to a Request. After a failure it holds whatever was known by then.
struct Result {
  std::optional<Error> error;
  std::string spec;
  std::string variant;
  std::optional<DType> dtype;
  std::vector<Named<int64_t>> dims;
  std::vector<Named<double>> scalars;
  std::vector<Named<Value>> params;
  std::optional<DeviceInfo> device;
  std::string arch;
  std::optional<uint64_t> seed;
  bool checked = false;
  std::string checked_against;

  std::vector<KernelReport> kernels;  ///< the variant's
  std::vector<KernelReport> helpers;  ///< the reference's, the baseline's, and the like
  std::vector<OutputReport> outputs;
  std::optional<Cost> cost;
  std::optional<Cost> baseline;
  std::optional<double> flops;
  double bytes = 0;

  std::vector<Named<std::string>> skipped;  ///< variant: reason
  std::vector<std::string> notes;
  std::vector<std::string> warnings;

  [[nodiscard]] Status status() const { return error ? error->status : Status::ok; }

  void note(const std::string& text) { add_once(notes, text); }
  void warn(const std::string& text) { add_once(warnings, text); }

 private:
  static void add_once(std::vector<std::string>& lines, const std::string& text) {
    if (std::ranges::find(lines, text) == lines.end()) lines.push_back(text);
  }
};

}  // namespace kiln
