#pragma once

#include "base/fields.hpp"
#include "source/unit.hpp"

namespace kiln {

/// Everything that a compiler is told. It holds no path, and its packed form is the bulk of the cache key.
struct CompileJob {
  std::string arch;
  std::string name;
  std::vector<std::string> symbols;
  std::vector<std::string> options;
  std::vector<SourceFile> files;
  std::vector<std::string> system_headers;
  bool keep_ptx = false;
  std::vector<std::string> members;
  std::vector<std::string> linked_sources;
  std::vector<SourceFile> libraries;
  bool uses_nvcc = false;

  KILN_FIELDS(arch, name, symbols, options, files, system_headers, keep_ptx, members, linked_sources, libraries,
              uses_nvcc)
};

/// What a kernel takes of the GPU, and what it demands of a launch.
struct Resources {
  int64_t registers = 0;
  int64_t shared_bytes = 0;  ///< static
  int64_t stack_bytes = 0;
  int64_t spill_bytes = 0;         ///< stored, for each thread, with the functions that it calls
  int64_t max_threads = 0;         ///< from __launch_bounds__, or 0
  int64_t max_cluster_blocks = 0;  ///< the same
  std::optional<Dim3> block;       ///< from __block_size__
  std::optional<Dim3> cluster;     ///< from that, or from __cluster_dims__
  bool needs_cluster = false;
  bool grid_counts_clusters = false;  ///< for the driver; a Geometry's grid always counts blocks

  KILN_FIELDS(registers, shared_bytes, stack_bytes, spill_bytes, max_threads, max_cluster_blocks, block, cluster,
              needs_cluster, grid_counts_clusters)
};

struct Binary {
  std::string image;  ///< a cubin
  std::string ptx;
  std::string entry;                 ///< the kernel's mangled name
  std::vector<std::string> symbols;  ///< the mangled names of the job's symbols
  std::string signature;             ///< the parameter types, separated by commas
  Resources resources;
  std::string log;                          ///< as the compiler wrote it, in terms of the unit's files
  std::vector<Named<std::string>> members;  ///< the layout of each of the job's
  std::string arch;                         ///< that it was built for
  std::string nvcc_key;                     ///< if nvcc built it, the cache key of that job
  std::string nvrtc_log;                    ///< if it did so because NVRTC could not

  KILN_FIELDS(image, ptx, entry, symbols, signature, resources, log, members, arch, nvcc_key, nvrtc_log)
};

struct CompileOutcome {
  Status status = Status::ok;
  std::string message;         ///< set if the log does not explain the failure
  Binary binary;               ///< after a failure, just the log
  bool may_need_nvcc = false;  ///< NVRTC failed, and the source may not be at fault

  KILN_FIELDS(status, message, binary, may_need_nvcc)
};

/// Turns source into a binary. May be called from several threads at once.
class Compiler {
 public:
  Compiler() = default;
  Compiler(const Compiler&) = delete;
  Compiler& operator=(const Compiler&) = delete;
  virtual ~Compiler() = default;

  virtual CompileOutcome compile(const CompileJob& job, const Limits& limits) = 0;
};

}  // namespace kiln
