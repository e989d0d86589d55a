#include "compile/nvcc.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "compile/flags.hpp"
#include "compile/probe.hpp"
#include "os/process.hpp"
#include "source/shims.hpp"

namespace kiln {
namespace {

/// nvcc has no name expressions, so the probe's addresses initialise this, and the PTX spells them.
constexpr std::string_view name_table = "kiln_names";

std::string nvcc_main(const TranslationOrder& order) {
  const CompileJob& job = order.job;
  // nvcc hands its command line to a shell, so no text of the user's goes there.
  std::string text = macro_directives(job.options) +
                     "#include <assert.h>\n#include <float.h>\n#include <stdint.h>\n#include <stdio.h>\n";
  // The kernel's name or a define may have a dtype that the source knows only as T.
  const std::string from_spec = job.name + "\n" + job.files[0].text;
  text += implicit_includes({.used = words_of(from_spec)});
  text += kiln::format("#include \"{}\"\n", order.main);
  if (!order.has_kernel()) return text;
  return text + probe_source(job) +
         kiln::format("extern \"C\" {{ __device__ const void* {}[] = {{(const void*){}}}; }}\n", name_table,
                      join(probe_expressions(job), ", (const void*)"));
}

/// Takes the table's line out of the PTX, and gives its names.
std::vector<std::string> take_name_table(std::string& ptx) {
  const size_t name = ptx.find(kiln::format(" {}[", name_table));
  if (name == std::string::npos) fail(Status::compile_error, {}, "nvcc's PTX does not name the kernel");
  const size_t open = ptx.find('{', name) + 1;
  const size_t close = ptx.find("};", open);
  std::vector<std::string> names;
  for (std::string_view item : split(std::string_view(ptx).substr(open, close - open), ',')) {
    item = trim(item);
    names.emplace_back(item.starts_with("generic(") ? item.substr(8, item.size() - 9) : item);
  }
  const size_t start = ptx.rfind('\n', name) + 1;
  ptx.erase(start, close + 2 - start);
  return names;
}

std::vector<std::string> nvcc_options(const TranslationOrder& order) {
  std::vector<std::string> words = order.job.options;
  std::erase_if(words, [](const std::string& option) {
    return is_macro(option) || is_about_linking(option) || is_default_device(option) ||
           contains(option, "device-int128");
  });
  if (std::ranges::none_of(words, is_standard)) words.emplace_back("-std=c++17");
  words.insert(words.end(), {"-arch=" + order.job.arch, "-I.", "--expt-relaxed-constexpr", "--extended-lambda",
                             "-Wno-deprecated-gpu-targets"});
  if (order.form != CodeForm::whole) words.emplace_back("-rdc=true");
  return words;
}

}  // namespace

Nvcc::Nvcc(const Toolkit& toolkit) : root_(toolkit.root), program_(path_in(toolkit.root, "bin/nvcc")) {
  if (!is_installed(toolkit))
    fail(Status::environment_error, {}, "the CUDA toolkit at {} has no nvcc, or there is no g++ for it", root_);
}

bool Nvcc::is_installed(const Toolkit& toolkit) {
  return find_program(path_in(toolkit.root, "bin/nvcc")) && find_program("g++");
}

std::string Nvcc::identity() const {
  const auto version_of = [](const std::string& program) {
    return run_process({{program, "--version"}}, Deadline(60), 1 << 16).output;
  };
  return version_of(program_) + version_of("g++");
}

std::vector<std::string> Nvcc::installation() const {
  std::vector<std::string> folders{"/etc/ld.so.cache"};
  const std::string host_root = folder_of(folder_of(real_path(find_program("g++").value_or("/usr/bin/g++"))));
  for (const std::string& root : {root_, host_root, std::string("/usr"), std::string("/")}) {
    for (const char* part : {"bin", "include", "lib", "lib64", "libexec", "nvvm", "targets"})
      folders.push_back(path_in(root, part));
  }
  return folders;
}

Translation Nvcc::translate(const TranslationOrder& order, const std::string& folder, const Limits& limits) const {
  for (const SourceFile& file : order.job.files) write_file(path_in(folder, file.name), {file.text});
  write_file(path_in(folder, "unit.cu"), {nvcc_main(order)});

  Translation translation;
  const Deadline deadline(limits.compile_seconds);
  const auto run = [&](const std::vector<std::string>& more) {
    Command command{.words = nvcc_options(order),
                    .variables = {"LC_ALL=C", "TMPDIR=" + folder,
                                  "CPATH=", "CPLUS_INCLUDE_PATH=", "NVCC_PREPEND_FLAGS=", "NVCC_APPEND_FLAGS="},
                    .folder = folder,
                    .own_group = false};
    command.words.insert(command.words.begin(), program_);
    command.words.insert(command.words.end(), more.begin(), more.end());
    const Finished finished = run_process(command, deadline, limits.log_bytes);
    if (finished.timed_out) fail(Status::timeout, {}, "compiling took more than {} s", limits.compile_seconds);
    if (contains(finished.errors, "out of memory") || contains(finished.errors, "memory exhausted"))
      throw std::bad_alloc();
    translation.log += finished.errors + finished.output;
    return finished.code == 0;
  };
  if (!run({"-ptx", "unit.cu"})) return translation;
  translation.ptx = read_file(path_in(folder, "unit.ptx"));
  std::vector<std::string> assemble{"-cubin", "-Xptxas=-v", "unit.ptx"};
  if (order.has_kernel()) {
    translation.mangled = take_name_table(translation.ptx);
    write_file(path_in(folder, "unit.ptx"), {translation.ptx});
    // The file's other kernels would only take time.
    const bool is_kernel =
        is_identifier(translation.mangled[0]) && contains(translation.ptx, ".entry " + translation.mangled[0]);
    if (order.form == CodeForm::whole && is_kernel) assemble.push_back("-Xptxas=--entry=" + translation.mangled[0]);
  }
  if (run(assemble)) translation.code = read_file(path_in(folder, "unit.cubin"));
  return translation;
}

}  // namespace kiln
