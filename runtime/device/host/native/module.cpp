#include "device/host/native/module.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include "base/text.hpp"
#include "os/process.hpp"

namespace kiln {
namespace {

std::string path_of(const Descriptor& file) { return kiln::format("/proc/{}/fd/{}", getpid(), file.get()); }

/// The loader's record of the module that has this function, with the calling thread's copy of its thread-local data.
dl_phdr_info module_of(kiln_host::Entry* function) {
  Dl_info place{};
  dladdr(reinterpret_cast<void*>(function), &place);
  dl_phdr_info found{.dlpi_addr = reinterpret_cast<Address>(place.dli_fbase)};
  const auto visit = [](dl_phdr_info* info, size_t, void* data) {
    auto& wanted = *static_cast<dl_phdr_info*>(data);
    if (info->dlpi_addr != wanted.dlpi_addr) return 0;
    wanted = *info;
    return 1;
  };
  dl_iterate_phdr(visit, &found);
  return found;
}

}  // namespace

// In memory, so that what is loaded is what was verified, and a cache on a noexec disk works.
HostModule::HostModule(const BuiltKernel& built)
    : file_(memory_file(built.host_image)),
      library_(path_of(file_), SharedLibrary::Lifetime::handle),
      attach(library_.function<kiln_host::Attach>("kiln_attach")),
      entry(library_.function<kiln_host::Entry>("kiln_entry")),
      symbol(library_.function<kiln_host::Symbol>("kiln_symbol")),
      map_(built.map),
      thread_locals_(thread_locals(path_of(file_))) {}

void HostModule::map_into(MemoryMap& map) const {
  const dl_phdr_info info = module_of(entry);
  for (const auto& segment : std::span(info.dlpi_phdr, info.dlpi_phnum)) {
    if (segment.p_type == PT_LOAD) map.module.push_back({info.dlpi_addr + segment.p_vaddr, segment.p_memsz});
    if (segment.p_type == PT_TLS) map.built_ins = {reinterpret_cast<Address>(info.dlpi_tls_data), segment.p_filesz};
  }
  for (const ThreadLocal& variable : thread_locals_) {
    // The shim initialises its own variables, which puts them first. __shared__ ones cannot have initialisers.
    const Address address = map.built_ins.start + variable.offset;
    if (map.built_ins.covers(address, 1) || address == map.shared.front().address || variable.bytes == 0) continue;
    const std::string name = demangle(variable.name);
    map.shared.push_back({kiln::format("__shared__ '{}'", name.substr(name.rfind(':') + 1)), address,
                          static_cast<int64_t>(variable.bytes)});
  }
}

std::optional<Location> HostModule::locate(const kiln_host::Site& site) const {
  return site.file != nullptr ? map_.locate({site.file, site.line}) : std::nullopt;
}

std::optional<Location> HostModule::locate(Address code) const {
  const auto tool = find_program("addr2line");
  if (!tool || code == 0) return std::nullopt;
  const std::string offset = kiln::format("{:#x}", code - module_of(entry).dlpi_addr);
  const Finished lines = run_process({.words = {*tool, "-i", "-e", path_of(file_), offset}}, Deadline(5), 1 << 16);
  // The innermost inlined function comes first, and may be the shim's or one of Kiln's helpers.
  std::optional<Location> found;
  for (const std::string_view line : split(lines.output, '\n')) {
    const std::string_view place = line.substr(0, line.find(" (discriminator"));
    const size_t colon = place.rfind(':');
    const auto number = parse_integer(place.substr(colon + 1));
    if (!number || (found && !is_bundled_helper(*found))) continue;
    if (auto own = map_.locate({std::string(place.substr(0, colon)), static_cast<int>(*number)})) found = own;
  }
  return found;
}

}  // namespace kiln
