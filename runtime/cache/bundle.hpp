// A bundle is a spec and its compiled kernels in one file:
//
//   bytes 0-7     "KILNBND" and the format version, 1
//   bytes 8-39    the SHA-256 of the rest
//   the rest      packed as base/pack.hpp says: the spec's files, each a name and a text; then the targets, each with
//                 its card's figures and its kernels, by `identity_of`
#pragma once

#include <map>

#include "spec/spec.hpp"
#include "spec/target.hpp"

namespace kiln {

struct BundledKernel {
  std::string binary;  ///< a packed Binary
  std::string host_image;
};

/// The kernels for one architecture. A plan depends on the card's figures, so those that it was made for are kept too.
struct BundleTarget {
  Target target;
  std::map<std::string, BundledKernel> kernels;

  [[nodiscard]] std::string name() const { return target.on_host ? "host" : target.arch_name; }
};

struct Bundle {
  std::vector<Named<std::string>> spec_files;
  std::vector<BundleTarget> targets;

  /// The newest target whose kernels this device can run. Fails if there is none.
  [[nodiscard]] const BundleTarget& target_for(const Target& device) const;
};

/// Whether a file starts as a bundle of any version does.
bool is_bundle(const std::string& path, const Trust& trust = {});
Bundle read_bundle(const std::string& path, const Trust& trust = {});
/// Gives the file's size.
int64_t write_bundle(const std::string& path, const Bundle& bundle);

/// A spec, with the bundle that it came in if it did.
struct OpenedSpec {
  Spec spec;
  std::shared_ptr<const Bundle> bundle;
};

/// Takes a bundled problem's name, a spec's path or a bundle's.
OpenedSpec open_spec(const std::string& name_or_path, const Limits& limits);

}  // namespace kiln
