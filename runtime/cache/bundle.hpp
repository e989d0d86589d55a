// A bundle is a spec and its compiled kernels in one file:
//
//   bytes 0-7     "KILNBND" and the format version, 2
//   bytes 8-39    the SHA-256 of the rest
//   the rest      a Bundle, in the named form of base/pack.hpp
#pragma once

#include <map>

#include "base/fields.hpp"
#include "spec/spec.hpp"
#include "spec/target.hpp"

namespace kiln {

/// The form of kernels for the host device: 1 is native code, and 2 is PTX. Those of a later version cannot be run.
inline constexpr int host_abi_version = 2;

struct BundledKernel {
  std::string binary;  ///< a Binary, in the named form
  std::string host_image;

  KILN_FIELDS(binary, host_image)
};

/// The kernels for one architecture. A plan depends on the card's figures, so those that it was made for are kept too.
struct BundleTarget {
  Target target;
  std::map<std::string, BundledKernel> kernels;  ///< by `identity_of`
  int host_abi = 0;                              ///< for the host, the `host_abi_version` that it was built with
  std::string tuning_records;                    ///< that its variants were chosen by, packed

  [[nodiscard]] std::string name() const { return target.on_host ? "host" : target.arch_name; }

  KILN_FIELDS(target, kernels, host_abi, tuning_records)
};

struct Bundle {
  std::vector<Named<std::string>> spec_files;
  std::vector<BundleTarget> targets;

  /// The newest target whose kernels this device can run. Fails if there is none.
  [[nodiscard]] const BundleTarget& target_for(const Target& device) const;

  KILN_FIELDS(spec_files, targets)
};

/// Whether a file starts as a bundle of any version does.
bool is_bundle(const std::string& path, const Trust& trust = {});
Bundle read_bundle(const std::string& path, const Trust& trust = {});
/// Gives the file's size.
int64_t write_bundle(const std::string& path, Bundle bundle);

/// A spec, with the bundle that it came in if it did.
struct OpenedSpec {
  Spec spec;
  std::shared_ptr<const Bundle> bundle;
};

/// Takes a bundled problem's name, a spec's path or a bundle's.
OpenedSpec open_spec(const std::string& name_or_path, const Limits& limits);

}  // namespace kiln
