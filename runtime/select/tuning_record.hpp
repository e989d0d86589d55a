// What `kiln tune` found for one device, source and shape. A record is one JSON file, in `tuning/` beside the cached
// kernels and not among them: a kernel can be compiled again in a moment, and a search cannot.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/fields.hpp"

namespace kiln {

/// The newest format that this build reads.
inline constexpr int tuning_version = 1;

/// A point of a search: a variant, and values for its params, as -D would take them.
struct TuningPoint {
  std::string variant;
  std::map<std::string, std::string> settings;

  auto operator<=>(const TuningPoint&) const = default;

  KILN_FIELDS(variant, settings)
};

/// "fused THREADS=128".
std::string to_string(const TuningPoint& point);

struct TuningTrial {
  TuningPoint point;
  Status status = Status::ok;
  double median_us = 0;  ///< if it was right
  std::string message;   ///< if it was not

  KILN_FIELDS(point, status, median_us, message)
};

/// Keeps the best first and the failures last. Of equals, the earlier stays ahead.
void insert_by_rank(std::vector<TuningTrial>& trials, const TuningTrial& trial);

/// What records must have in common for one to stand in for another.
struct TuningSubject {
  std::string spec;    ///< its name
  std::string device;  ///< the model of card
  std::string source;  ///< a digest of the spec and its kernels' source
  std::string dtype;

  bool operator==(const TuningSubject&) const = default;

  KILN_FIELDS(spec, device, source, dtype)
};

struct TuningRecord {
  TuningSubject subject;
  std::map<std::string, int64_t> dims;
  TuningPoint untuned;              ///< what the spec itself chooses for this shape
  std::vector<TuningTrial> trials;  ///< the best first, and the failures last

  [[nodiscard]] bool is_same_search(const TuningRecord& other) const {
    return subject == other.subject && dims == other.dims;
  }

  KILN_FIELDS(subject, dims, untuned, trials)
};

/// Fails with `invalid_input` if the file is damaged, and with `unsupported` if it is of a later version.
TuningRecord read_tuning_record(const std::string& path);

class TuningStore {
 public:
  TuningStore() = default;
  explicit TuningStore(std::string cache_folder) : cache_folder_(std::move(cache_folder)) {}

  /// Whether a spec of this name has ever been tuned, which is much cheaper to ask than a subject is to make.
  [[nodiscard]] bool knows(const std::string& spec) const;
  /// Of all specs.
  [[nodiscard]] int64_t count() const;
  /// The files of a subject's records.
  [[nodiscard]] std::vector<std::string> paths(const TuningSubject& subject) const;
  /// The same for every subject of a spec of this name.
  [[nodiscard]] std::vector<std::string> paths(const std::string& spec) const;
  [[nodiscard]] std::string path_of(const TuningRecord& record) const;
  void save(const TuningRecord& record) const;

 private:
  [[nodiscard]] std::string folder_of(const std::string& spec) const;

  std::string cache_folder_;
};

}  // namespace kiln
