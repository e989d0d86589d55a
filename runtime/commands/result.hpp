#pragma once

#include <algorithm>

#include "device/device.hpp"
#include "select/tuning_record.hpp"
#include "verify/diagnosis/diagnosis.hpp"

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
  bool warm_l2 = false;
};

/// What the device was measured to do at best.
struct Ceilings {
  double copy_us = 0;                 ///< for a copy that moves as many bytes as the problem does
  std::optional<double> gflop_per_s;  ///< of a large matrix product in the same dtype
};

/// The two lines of a roofline, from a large copy and a large matrix product.
struct Roofline {
  double gb_per_s = 0;
  double gflop_per_s = 0;

  /// In FLOPs for each byte.
  [[nodiscard]] double ridge() const { return gflop_per_s / gb_per_s; }
};

/// The launches that one step of a spec makes; several if it is in a loop.
struct StepProfile {
  /// Of the step's slowest launch, or else its first.
  struct KernelFigures {
    Geometry geometry;
    Resources resources;
    Occupancy occupancy;
  };

  std::string name;
  Location where;
  int64_t launches = 0;
  std::optional<double> microseconds;  ///< of them all
  std::optional<KernelFigures> kernel;
  std::optional<Counters> counters;  ///< of the slowest
  std::string bottleneck;
};

struct Profile {
  std::vector<StepProfile> steps;
  std::string why_no_counters;
  std::string bottleneck;
};

/// What a variant takes to run.
struct Cost {
  std::string variant;
  int64_t launches = 0;
  int64_t peak_bytes = 0;
  std::optional<Measurement> time;
};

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

 private:
  static void add_once(std::vector<std::string>& lines, const std::string& text) {
    if (std::ranges::find(lines, text) == lines.end()) lines.push_back(text);
  }
};

/// The answer about one variant on one shape.
struct Result : Answer {
  std::string case_name;
  std::string variant;
  std::optional<bool> automatic;  ///< among several runs, whether `run` would choose this one
  std::string tuning_record;      ///< the file that the variant and its params came from
  std::optional<DType> dtype;
  std::vector<Named<int64_t>> dims;
  std::vector<Named<double>> scalars;
  std::vector<Named<Value>> params;
  std::string arch;
  std::optional<uint64_t> seed;
  double input_scale = 1;
  bool checked = false;
  std::string checked_against;

  std::vector<KernelReport> kernels;  ///< the variant's
  std::vector<KernelReport> helpers;  ///< the reference's, the baseline's, and the like
  std::vector<OutputReport> outputs;
  std::vector<Diagnosis> diagnoses;
  std::optional<Cost> cost;
  std::optional<Cost> baseline;
  std::optional<double> flops;
  double bytes = 0;
  std::optional<Ceilings> ceilings;
  std::optional<Roofline> roof;
  std::optional<double> physical_floor_us;
  std::optional<Profile> profile;

  std::vector<Named<std::string>> skipped;  ///< variant: reason

  /// Null unless it was timed and was right.
  [[nodiscard]] const Measurement* time() const { return cost && cost->time ? &*cost->time : nullptr; }
  [[nodiscard]] std::optional<double> speedup() const;
  /// FLOPs for each byte.
  [[nodiscard]] std::optional<double> intensity() const;
  /// The most by any output.
  [[nodiscard]] double tolerance_used() const;
  /// Whether it was timed as faster than the card could do the spec's `work`.
  [[nodiscard]] bool is_implausible() const {
    return time() != nullptr && time()->median_us < physical_floor_us.value_or(0);
  }

  /// The least time that the ceilings allow, and whether arithmetic rather than memory sets it.
  struct Floor {
    double microseconds;
    bool is_compute;
    double share;  ///< of the time that was measured; 1 is the speed of light
  };
  [[nodiscard]] std::optional<Floor> floor() const;  ///< nothing unless it was timed
};

/// How far the search of one shape has come.
struct Search {
  std::string case_name;
  std::string path;  ///< of the record
  TuningRecord record;
  int64_t points = 0;   ///< that apply
  int64_t resumed = 0;  ///< of those, how many an earlier search had tried
  int64_t untried = 0;
};

/// How one variant fared in its trials.
struct Check {
  std::string variant;
  int64_t passed = 0;
  int64_t shapes = 0;                ///< the different ones among those that passed
  double tolerance_used = 0;         ///< the most by any of them
  std::vector<std::string> skipped;  ///< each trial that could not be judged, with the reason
  std::string why_not_run;
  Status status_if_not_run = Status::unsupported;
  std::optional<Result> failure;       ///< the first, which ends its trials
  std::optional<Result> smallest;      ///< that fails in the same way
  std::string replay;                  ///< the command for that
  std::vector<std::string> sanitized;  ///< the tools that found nothing
};

/// The timed run of a candidate that has passed its trials.
struct Submission {
  Result run;
  std::vector<std::string> flags;  ///< what a judge should know of it; part of the public contract
};

/// The answer of a command that makes several runs. Its error is the first that counts against it.
struct Series : Answer {
  std::vector<Result> runs;
  std::vector<Search> searches;
  std::vector<Check> checks;
  std::optional<uint64_t> seed;  ///< that a check's trials come from
  std::optional<Submission> submission;
  double waited_seconds = 0;  ///< for other processes to finish with the GPU
};

/// Told what a long request is doing, with the share of it that is done. Without a share, the text is news to be kept.
using Progress = std::function<void(const std::string& text, std::optional<double> share)>;

}  // namespace kiln
