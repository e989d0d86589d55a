#include "cache/bundle.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "base/pack.hpp"
#include "base/text.hpp"
#include "os/embedded.hpp"
#include "os/user_files.hpp"

namespace kiln {
namespace {

constexpr std::string_view bundle_magic = "KILNBND";
constexpr char bundle_version = 1;

/// Kernels for the host call into the program, through an interface that may change between releases.
std::string host_interface() { return "11432134843df05db708cf4fe3a2d61c7ae9a7a011d1edc9519c2c9229f4b3f4"; }

bool runs_on(const Target& built, const Target& device) {
  if (built.on_host || device.on_host) return built.on_host == device.on_host;
  // Machine code carries over to later minor versions, unless it was built for one version's own features.
  if (built.arch_name.ends_with('a')) return built.arch == device.arch;
  return built.arch / 10 == device.arch / 10 && built.arch <= device.arch;
}

Bundle unpack_bundle(std::string_view payload) {
  Unpacker unpacker{payload};
  const auto repeat = [&](const auto& read_one) {
    int64_t count = 0;
    for (unpacker(count); count > 0; --count) read_one();
  };
  Bundle bundle;
  repeat([&] {
    Named<std::string>& file = bundle.spec_files.emplace_back();
    unpacker(file.name, file.value);
  });
  repeat([&] {
    BundleTarget entry;
    Target& target = entry.target;
    std::string interface;
    unpacker(target.arch, target.arch_name, target.sm_count, target.max_shared, interface);
    target.on_host = !interface.empty();
    repeat([&] {
      std::string identity;
      unpacker(identity);
      unpacker(entry.kernels[identity].binary, entry.kernels[identity].host_image);
    });
    if (!target.on_host || interface == host_interface()) bundle.targets.push_back(std::move(entry));
  });
  if (bundle.spec_files.empty()) reject({}, "it holds no spec");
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
  if (header.size() > bundle_magic.size() && header[bundle_magic.size()] != bundle_version) {
    reject({path}, "the bundle has format version {}, and this Kiln reads up to version {}",
           int{static_cast<uint8_t>(header[bundle_magic.size()])}, int{bundle_version});
  }
  Bundle bundle;
  if (!header.ends_with(bytes_of(sha256(payload))) || attempt([&] { bundle = unpack_bundle(payload); })) {
    reject({path}, "the bundle is damaged or cut short");
  }
  return bundle;
}

int64_t write_bundle(const std::string& path, const Bundle& bundle) {
  Packer packer;
  packer(bundle.spec_files.size());
  for (const auto& [name, text] : bundle.spec_files) packer(base_name(name), text);
  packer(bundle.targets.size());
  for (const auto& [target, kernels] : bundle.targets) {
    packer(target.arch, target.arch_name, target.sm_count, target.max_shared, target.on_host ? host_interface() : "",
           kernels.size());
    for (const auto& [identity, kernel] : kernels) packer(identity, kernel.binary, kernel.host_image);
  }
  const std::string header = kiln::format("{}{}{}", bundle_magic, bundle_version, bytes_of(sha256(packer.bytes)));
  write_file(path, {header, packer.bytes});
  return std::ssize(header) + std::ssize(packer.bytes);
}

OpenedSpec open_spec(const std::string& name_or_path, const Limits& limits) {
  // As for a spec's file, a bundled problem's name comes first.
  if (!is_bundle(name_or_path, limits.trust) || std::ranges::count(bundled_spec_names(), name_or_path) > 0) {
    return {load_spec(name_or_path, limits)};
  }
  auto bundle = std::make_shared<Bundle>(read_bundle(name_or_path, limits.trust));
  // Tensor files that the spec names are then looked for beside the bundle.
  for (auto& file : bundle->spec_files) file.name = path_in(folder_of(name_or_path), file.name);
  return {parse_spec(bundle->spec_files, limits), bundle};
}

}  // namespace kiln
