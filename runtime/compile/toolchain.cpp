#include "compile/toolchain.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "compile/flags.hpp"
#include "compile/linker.hpp"
#include "compile/nvcc.hpp"
#include "compile/probe.hpp"
#include "compile/resources.hpp"
#include "os/elf.hpp"

namespace kiln {
namespace {

using Translate = std::function<Translation(const TranslationOrder&)>;

bool calls_device_runtime(std::string_view ptx) {
  return contains(ptx, "cudaCDP") || contains(ptx, "cudaLaunchDevice");
}

/// nvJitLink takes either of two definitions without a word.
void note_definitions(std::string_view ptx, std::set<std::string, std::less<>>& defined) {
  for (std::string_view line : split(ptx, '\n')) {
    const bool is_function = line.starts_with(".visible .func") || line.starts_with(".visible .entry");
    if (!is_function || !line.ends_with('(')) continue;
    line = line.substr(line.rfind(' ') + 1);
    if (!defined.emplace(line).second) {
      fail(Status::compile_error, {}, "two of the linked sources define {}",
           demangle(std::string(line.substr(0, line.size() - 1))));
    }
  }
}

/// Links the kernel's own translation with the job's other sources and its libraries.
Translation link_job(const CompileJob& job, const Translation& kernel, LinkMode mode, const Translate& translate,
                     const Toolkit& toolkit) {
  const bool is_lto_wanted = mode == LinkMode::to_ptx || std::ranges::any_of(job.options, is_lto);
  const CodeForm form = is_lto_wanted && !job.uses_nvcc ? CodeForm::lto : CodeForm::relocatable;
  bool needs_runtime = calls_device_runtime(kernel.ptx);
  std::set<std::string, std::less<>> defined;
  note_definitions(kernel.ptx, defined);
  std::vector<SourceFile> inputs;
  std::vector<std::string> mains = job.linked_sources;
  // LTO-IR comes with no PTX, which has the launch bounds, so the kernel is then compiled twice.
  if (form == CodeForm::lto) mains.push_back(job.files[0].name);
  if (form != CodeForm::lto) inputs.push_back({job.files[0].name, kernel.code});
  for (const std::string& main : mains) {
    Translation other = translate({job, main, form});
    if (other.code.empty()) return other;
    note_definitions(other.ptx, defined);
    needs_runtime |= calls_device_runtime(other.ptx);
    inputs.push_back({main, std::move(other.code)});
  }
  inputs.insert(inputs.end(), job.libraries.begin(), job.libraries.end());
  if (needs_runtime) inputs.push_back({"libcudadevrt.a", read_file(path_in(toolkit.library_folder, "libcudadevrt.a"))});
  return link_code(toolkit, inputs, job.arch, mode);
}

}  // namespace

CompileOutcome Toolchain::compile(const CompileJob& job, const std::string& folder, const Limits& limits) {
  const Translate translate = [&](const TranslationOrder& order) {
    return job.uses_nvcc ? Nvcc(toolkit_).translate(order, folder, limits) : nvrtc_.translate(order, folder);
  };
  bool links =
      !job.linked_sources.empty() || !job.libraries.empty() || std::ranges::any_of(job.options, asks_for_linking);
  Translation kernel = translate({job, job.files[0].name, links ? CodeForm::relocatable : CodeForm::whole});
  if (!links && (contains(kernel.log, "requires separate compilation mode") ||
                 contains(kernel.log, "device-side kernel launch"))) {
    links = true;
    kernel = translate({job, job.files[0].name, CodeForm::relocatable});
  }
  if (links && !kernel.code.empty()) {
    const bool optimises = !job.uses_nvcc && std::ranges::any_of(job.options, is_lto);
    Translation linked = link_job(job, kernel, optimises ? LinkMode::optimised : LinkMode::plain, translate, toolkit_);
    // The linker must be told if a library holds LTO-IR, and fails if it is told so wrongly.
    if (linked.code.empty() && !optimises && !job.libraries.empty()) {
      Translation optimised = link_job(job, kernel, LinkMode::optimised, translate, toolkit_);
      if (!optimised.code.empty()) linked = std::move(optimised);
    }
    // The host device and --emit take the PTX of one module.
    if (job.keep_ptx && !linked.code.empty() && !job.linked_sources.empty() && job.libraries.empty() &&
        !job.uses_nvcc) {
      const std::string whole = link_job(job, kernel, LinkMode::to_ptx, translate, toolkit_).code;
      if (!whole.empty()) kernel.ptx = whole.substr(0, whole.find('\0'));
    }
    kernel = {kernel.log + linked.log, std::move(linked.code), std::move(kernel.ptx), std::move(kernel.mangled),
              linked.may_need_nvcc};
  }

  Binary binary{.image = std::move(kernel.code), .log = kernel.log.substr(0, limits.log_bytes)};
  if (binary.image.empty())
    return {.status = Status::compile_error, .binary = binary, .may_need_nvcc = kernel.may_need_nvcc};
  read_probe(job, kernel.mangled, binary);
  binary.resources = read_resources(binary.entry, kernel.log, kernel.ptx);
  if (job.keep_ptx) binary.ptx = std::move(kernel.ptx);
  return {.binary = std::move(binary)};
}

std::vector<std::string> Toolchain::files_read_by(const CompileJob& job) const {
  std::vector<std::string> paths = job.uses_nvcc ? Nvcc(toolkit_).installation() : std::vector<std::string>{};
  paths.insert(paths.end(), toolkit_.include_folders.begin(), toolkit_.include_folders.end());
  paths.push_back(toolkit_.library_folder);
  return paths;
}

}  // namespace kiln
