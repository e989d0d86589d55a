#include "compile/keys.hpp"

#include <set>

#include "base/pack.hpp"
#include "compile/nvcc.hpp"
#include "os/elf.hpp"
#include "os/files.hpp"
#include "source/includes.hpp"
#include "source/shims.hpp"

namespace kiln {
namespace {

/// Raise this with any change to the options or the text that Kiln gives a compiler, or to what a Binary holds.
constexpr int recipe_version = 7;

}  // namespace

const Toolkit& KeyMaker::toolkit() {
  if (!toolkit_) toolkit_ = find_toolkit();
  return *toolkit_;
}

bool KeyMaker::has_nvcc() {
  const std::scoped_lock lock(mutex_);
  return Nvcc::is_installed(toolkit());
}

const std::string& KeyMaker::compiler_identity(bool is_nvcc) {
  std::string& identity = identities_[is_nvcc];
  if (!identity.empty()) return identity;
  // nvJitLink and the device runtime are taken to be of the same release.
  return identity = is_nvcc ? Nvcc(toolkit()).identity()
                            : pack(build_id(toolkit().library("nvrtc")), build_id(toolkit().library("nvrtc-builtins")));
}

const Digest& KeyMaker::header_tree_digest(const std::vector<std::string>& names, bool is_nvcc) {
  if (const auto known = header_trees_.find({names, is_nvcc}); known != header_trees_.end()) return known->second;

  std::vector<std::string> searched = toolkit().include_folders;
  // The host compiler's identity stands for its own library.
  if (is_nvcc) searched.insert(searched.end(), {"/usr/local/include", "/usr/include"});
  std::vector<std::string> paths;
  std::set<std::string> seen;
  const auto reach = [&](const std::string& header, const std::string& beside) {
    std::vector<std::string> folders = searched;
    if (!beside.empty()) folders.insert(folders.begin(), beside);
    for (const std::string& folder : folders) {
      const std::string path = path_in(folder, header);
      if (seen.contains(path)) return;
      if (!file_exists(path)) continue;
      seen.insert(paths.emplace_back(path));
      return;
    }
  };
  for (const std::string& name : names) reach(name, "");
  Packer digests;
  for (size_t i = 0; i < paths.size(); ++i) {
    const std::string text = read_file(paths[i]);
    digests(bytes_of(sha256(text)));
    for (const Include& include : find_includes(text)) {
      reach(std::string(include.name), include.kind == Include::Kind::angled ? "" : folder_of(paths[i]));
    }
  }
  return header_trees_[{names, is_nvcc}] = sha256(digests.bytes);
}

Digest KeyMaker::key_of(const CompileJob& job) {
  const SystemHeaders headers =
      job.uses_nvcc ? SystemHeaders{{}, job.system_headers} : nvrtc_headers(job.system_headers);
  Packer key;
  key(recipe_version, job, headers.shims);
  {
    const std::scoped_lock lock(mutex_);
    key(compiler_identity(job.uses_nvcc), bytes_of(header_tree_digest(headers.from_toolkit, job.uses_nvcc)));
  }
  return sha256(key.bytes);
}

}  // namespace kiln
