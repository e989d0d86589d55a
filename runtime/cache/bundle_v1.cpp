// Version 1 of the bundle was positional, and found a generated kernel by its whole text. This file is frozen.
#include "cache/bundle_v1.hpp"
#include "base/pack_schema.hpp"
#include "base/text.hpp"

namespace kiln {

namespace {

constexpr std::array<PackedStruct, 2> binary_v1{{
    {"Binary", "image:text ptx:text entry:text symbols:*text signature:text resources:Resources log:text"},
    {"Resources", "registers:number shared_bytes:number stack_bytes:number spill_bytes:number max_threads:number"},
}};

/// A host target was marked with the SHA-256 of kiln_abi.h. This is that of ABI version 1.
constexpr std::string_view host_abi_1 = "11432134843df05db708cf4fe3a2d61c7ae9a7a011d1edc9519c2c9229f4b3f4";

std::string_view between(std::string_view text, std::string_view before, std::string_view after) {
  const size_t start = text.rfind(before);
  if (start == std::string_view::npos) reject({}, "a generated kernel has no '{}'", before);
  text.remove_prefix(start + before.size());
  return text.substr(0, text.find(after));
}

/// An identity ended with all of a kernel's fragments. Generated ones now give way to the interface that they declare.
std::string upgrade_identity(std::string_view identity) {
  Unpacker from{identity};
  std::string file;
  int line = 0;
  std::string name;
  std::vector<std::string> symbols;
  from(file, line, name, symbols);
  std::vector<std::string_view> fragments;
  while (!from.rest.empty()) fragments.push_back(from.string());
  const bool is_generated = (name == "kiln_map" || name == "kiln_assign") && !fragments.empty() &&
                            fragments[0].starts_with("#include <kiln/map.cuh>\n");
  if (!is_generated) return std::string(identity);

  Packer to;
  to(file, line, name, symbols);
  // A map had: the aliases, any prelude, the head of its function, its code, and the kernel. An assignment had one.
  if (fragments.size() == 5) to(fragments[1]);
  if (fragments.size() >= 4) to(fragments[fragments.size() - 2]);
  for (const std::string_view alias : split(fragments[0], '\n')) {
    if (alias.starts_with("using ")) to(between(alias, "using ", ";"));
  }
  for (const std::string_view parameter : split(between(fragments.back(), "void " + name + "(", ")"), ','))
    to(trim(parameter));
  return std::move(to.bytes);
}

BundleTarget unpack_target(Unpacker& from) {
  BundleTarget entry;
  Target& target = entry.target;
  from(target.arch, target.arch_name, target.sm_count, target.max_shared);
  const std::string_view host_mark = from.string();
  target.on_host = !host_mark.empty();
  entry.host_abi = host_mark == host_abi_1 ? 1 : 0;
  for (int64_t left = from.number(); left > 0; --left) {
    BundledKernel& kernel = entry.kernels[upgrade_identity(from.string())];
    kernel.binary = binary_from_v1(from.string());
    kernel.host_image = from.string();
  }
  return entry;
}

}  // namespace

std::string binary_from_v1(std::string_view packed) {
  Unpacker from{packed};
  return to_named(from, "Binary", binary_v1);
}

Bundle unpack_bundle_v1(std::string_view payload) {
  Unpacker from{payload};
  Bundle bundle;
  for (int64_t left = from.number(); left > 0; --left) {
    Named<std::string>& file = bundle.spec_files.emplace_back();
    from(file.name, file.value);
  }
  for (int64_t left = from.number(); left > 0; --left) bundle.targets.push_back(unpack_target(from));
  return bundle;
}

}  // namespace kiln
