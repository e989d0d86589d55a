#pragma once

#include "device/host/native/abi.hpp"
#include "device/host/native/memory_map.hpp"
#include "os/elf.hpp"
#include "os/files.hpp"

namespace kiln {

/// A kernel's shared object, loaded into this process.
class HostModule {
  Descriptor file_;
  SharedLibrary library_;

 public:
  explicit HostModule(const BuiltKernel& built);

  /// Completes a map that has the tensors and the dynamic shared memory. The calling thread must have called `attach`.
  void map_into(MemoryMap& map) const;

  /// The user's line for a site, or for an address in the module's code.
  [[nodiscard]] std::optional<Location> locate(const kiln_host::Site& site) const;
  [[nodiscard]] std::optional<Location> locate(Address code) const;

  kiln_host::Attach* const attach;
  kiln_host::Entry* const entry;
  kiln_host::Symbol* const symbol;

 private:
  SourceMap map_;
  std::vector<ThreadLocal> thread_locals_;
};

}  // namespace kiln
