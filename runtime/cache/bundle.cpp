#include "cache/bundle.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "base/pack.hpp"
#include "base/text.hpp"
#include "cache/bundle_v1.hpp"
#include "os/user_files.hpp"
#include "spec/bundled.hpp"

namespace kiln {
namespace {

constexpr std::string_view bundle_magic = "KILNBND";
constexpr char bundle_version = 2;

bool runs_on(const Target& built, const Target& device) {
  if (built.on_host || device.on_host) return built.on_host == device.on_host;
  // Machine code carries over to later minor versions, unless it was built for one version's own features.
  if (built.arch_name.ends_with('a')) return built.arch == device.arch;
  return built.arch / 10 == device.arch / 10 && built.arch <= device.arch;
}

Bundle unpack_bundle(int version, std::string_view payload) {
  Bundle bundle = version == 1 ? unpack_bundle_v1(payload) : unpack<Bundle>(payload, PackFormat::named);
  if (bundle.spec_files.empty()) reject({}, "it holds no spec");
  std::erase_if(bundle.targets, [](const BundleTarget& entry) {
    return entry.target.on_host && (entry.host_abi < 1 || entry.host_abi > host_abi_version);
  });
  return bundle;
}

}  // namespace

const BundleTarget& Bundle::target_for(const Target& device) const {
  const BundleTarget* best = nullptr;
  std::vector<std::string> names;
  for (const BundleTarget& entry : targets) {
    names.push_back(entry.name());
    if (runs_on(entry.target, device) && (best == nullptr || entry.target.arch > best->target.arch)) best = &entry;
  }
  if (best != nullptr) return *best;
  fail(Status::unsupported, {}, "the bundle has kernels for {}; make it again with --arch {}",
       names.empty() ? "no device that this Kiln knows" : join(names), BundleTarget{device}.name());
}

bool is_bundle(const std::string& path, const Trust& trust) {
  std::string start;
  if (input_exists(path, trust)) attempt([&] { start = open_input(path, trust).read(0, bundle_magic.size()); });
  return start == bundle_magic;
}

Bundle read_bundle(const std::string& path, const Trust& trust) {
  if (!trust.native_code) reject({path}, "a bundle holds binaries, which a service takes only with --allow-host");
  const InputFile file = open_input(path, trust);
  const std::string bytes = file.read(0, file.size());
  const size_t header_bytes = bundle_magic.size() + 1 + sizeof(Digest);
  const std::string_view header = std::string_view(bytes).substr(0, header_bytes);
  const std::string_view payload = std::string_view(bytes).substr(header.size());
  const int version = header.size() > bundle_magic.size() ? static_cast<uint8_t>(header[bundle_magic.size()]) : 1;
  if (version < 1 || version > bundle_version) {
    reject({path}, "the bundle has format version {}, and this Kiln reads up to version {}", version,
           int{bundle_version});
  }
  Bundle bundle;
  if (!header.ends_with(bytes_of(sha256(payload))) || attempt([&] { bundle = unpack_bundle(version, payload); })) {
    reject({path}, "the bundle is damaged or cut short");
  }
  return bundle;
}

int64_t write_bundle(const std::string& path, Bundle bundle) {
  for (Named<std::string>& file : bundle.spec_files) file.name = base_name(file.name);
  for (BundleTarget& entry : bundle.targets) entry.host_abi = entry.target.on_host ? host_abi_version : 0;
  const std::string payload = pack_named(bundle);
  const std::string header = kiln::format("{}{}{}", bundle_magic, bundle_version, bytes_of(sha256(payload)));
  write_file(path, {header, payload});
  return std::ssize(header) + std::ssize(payload);
}

OpenedSpec open_spec(const std::string& name_or_path, const Limits& limits) {
  // As for a spec's file, a bundled problem's name comes first.
  if (!is_bundle(name_or_path, limits.trust) || find_bundled_spec(name_or_path)) {
    return {load_spec(name_or_path, limits)};
  }
  auto bundle = std::make_shared<Bundle>(read_bundle(name_or_path, limits.trust));
  // Tensor files that the spec names are then looked for beside the bundle.
  for (auto& file : bundle->spec_files) file.name = path_in(folder_of(name_or_path), file.name);
  return {parse_spec(bundle->spec_files, limits), bundle};
}

}  // namespace kiln
