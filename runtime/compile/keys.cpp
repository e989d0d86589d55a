#include "compile/keys.hpp"

#include <set>

#include "base/pack.hpp"
#include "os/elf.hpp"
#include "os/files.hpp"
#include "source/includes.hpp"
#include "source/shims.hpp"

namespace kiln {
namespace {

/// Raise this with any change to the options that Kiln gives a compiler, or to what a Binary holds.
constexpr int recipe_version = 4;

}  // namespace

const Digest& KeyMaker::header_tree_digest(const std::string& name) {
  if (const auto known = header_trees_.find(name); known != header_trees_.end()) return known->second;

  std::vector<std::string> paths;
  std::set<std::string> seen;
  const auto reach = [&](const std::string& header, const std::string& beside) {
    std::vector<std::string> folders = toolkit_->include_folders;
    if (!beside.empty()) folders.insert(folders.begin(), beside);
    for (const std::string& folder : folders) {
      const std::string path = path_in(folder, header);
      if (seen.contains(path)) return;
      if (!file_exists(path)) continue;
      seen.insert(paths.emplace_back(path));
      return;
    }
  };
  reach(name, "");
  Packer digests;
  for (size_t i = 0; i < paths.size(); ++i) {
    const std::string text = read_file(paths[i]);
    digests(bytes_of(sha256(text)));
    for (const Include& include : find_includes(text)) {
      reach(std::string(include.name), include.kind == Include::Kind::angled ? "" : folder_of(paths[i]));
    }
  }
  return header_trees_[name] = sha256(digests.bytes);
}

Digest KeyMaker::key_of(const CompileJob& job) {
  const SystemHeaders headers = nvrtc_headers(job.system_headers);
  Packer key;
  key(recipe_version, job, headers.shims);
  {
    const std::scoped_lock lock(mutex_);
    if (!toolkit_) toolkit_ = find_toolkit();
    if (compiler_identity_.empty()) {
      compiler_identity_ = pack(build_id(toolkit_->library("nvrtc")), build_id(toolkit_->library("nvrtc-builtins")));
    }
    key(compiler_identity_);
    for (const std::string& name : headers.from_toolkit) key(bytes_of(header_tree_digest(name)));
  }
  return sha256(key.bytes);
}

}  // namespace kiln
