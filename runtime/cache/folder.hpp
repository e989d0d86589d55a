// The cache's place on disk:
//
//   kernels/3f/3f...c2.kiln   an entry, named by its key. Its modification time is that of its last use.
//   kernels/ledger.kiln       the entries' total size, so that storing one need not visit the rest; also all the locks
//   kernels/bypass-*.kiln     empty; its modification time is when a remote cache last failed to answer
//
// Nothing with any other name is ever touched, since the folder may be one that the user keeps other things in.
#pragma once

#include <filesystem>
#include <optional>

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "os/files.hpp"

namespace kiln {

/// In the cache, but no entry: g++ must find a precompiled header as a plain file.
inline constexpr const char* launcher_headers_folder = "kiln-launcher-headers";

struct StoredEntry {
  Digest key;
  std::string path;
  int64_t bytes = 0;
  std::filesystem::file_time_type used;
  bool is_draft = false;  ///< still being written, or left by a writer that died
};

struct Removal {
  int64_t entries = 0;
  int64_t bytes = 0;
};

class CacheFolder {
 public:
  explicit CacheFolder(const std::string& root) : folder_(path_in(root, "kernels")) {}

  [[nodiscard]] std::string path_of(const Digest& key) const;

  /// The payload, if the entry is sound. That counts as a use.
  [[nodiscard]] std::optional<std::string> read(const Digest& key) const;
  /// Then evicts, if the entries have come to more than `max_bytes`.
  void write(const Digest& key, std::string_view payload, int64_t max_bytes) const;

  /// Held by whoever is making a key's entry. Empty if the folder cannot be written, or at the deadline.
  [[nodiscard]] Descriptor lock(const Digest& key, const Deadline& deadline) const;

  /// The most recently used first.
  [[nodiscard]] std::vector<StoredEntry> entries() const;
  /// Removes abandoned drafts, and then the least recently used entries until the rest fit.
  [[nodiscard]] Removal prune(int64_t max_bytes) const;

 private:
  [[nodiscard]] std::string ledger_path() const { return path_in(folder_, "ledger.kiln"); }
  [[nodiscard]] Removal prune(int64_t max_bytes, const Descriptor& ledger) const;

  std::string folder_;
};

}  // namespace kiln
