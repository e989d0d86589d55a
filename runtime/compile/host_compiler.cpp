#include "compile/host_compiler.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "os/elf.hpp"
#include "os/embedded.hpp"
#include "os/process.hpp"

namespace kiln {
namespace {

constexpr std::string_view marker = "#error kiln cannot emulate ";

struct Construct {
  std::string_view sign;
  std::string_view name;
};

constexpr std::array<Construct, 12> gpu_only_headers{{
    {"cub/", "CUB"},
    {"thrust/", "Thrust"},
    {"cooperative_groups", "cooperative groups"},
    {"mma.h", "tensor core operations (mma.h)"},
    {"cuda_pipeline", "asynchronous copies (cuda_pipeline.h)"},
    {"cuda_awbarrier", "asynchronous barriers (cuda_awbarrier.h)"},
    {"cuda/pipeline", "asynchronous copies (cuda/pipeline)"},
    {"cuda/barrier", "asynchronous barriers (cuda/barrier)"},
    {"cuda/ptx", "inline PTX (cuda/ptx)"},
    {"curand", "cuRAND"},
    {"cute/", "CuTe"},
    {"cutlass/", "CUTLASS"},
}};

constexpr std::array<Construct, 7> signs_in_log{{
    {"'asm'", "inline PTX"},
    {"Assembler messages", "inline PTX"},
    {"operand constraint", "inline PTX"},
    {"output constraint", "inline PTX"},
    {"__wrap_", "memory allocation in a kernel"},
    {"cluster", "thread block clusters"},
    {"__cvta_", "address space conversion, which serves inline PTX"},
}};

/// The main file, between the shim and the entry points that the host device calls.
std::string wrap(const CompileJob& job) {
  // After the shim, which a macro named like one of its template parameters would break.
  std::string macros;
  for (const std::string& option : job.options) {
    const size_t equals = option.find('=');
    const std::string value = equals != std::string::npos ? option.substr(equals + 1) : "1";
    if (option.starts_with("-D")) macros += kiln::format("#define {} {}\n", option.substr(2, equals - 2), value);
    if (option.starts_with("-U")) macros += kiln::format("#undef {}\n", option.substr(2));
  }
  std::string symbols;
  for (const std::string& symbol : job.symbols) symbols += kiln::format("{{(void*)&{0}, sizeof {0}}}, ", symbol);
  return kiln::format(
      "#include <kiln_host.h>\n{}#include <assert.h>\n{}\n"
      "KILN_EXPORT void kiln_entry(const void* kiln_bytes) {{ kiln_host::call(&{}, kiln_bytes); }}\n"
      "KILN_EXPORT kiln_host::Span kiln_symbol(int kiln_index) {{\n"
      "  const kiln_host::Span kiln_symbols[] = {{{}{{}}}};\n"
      "  return kiln_symbols[kiln_index];\n}}\n",
      macros, job.files[0].text, job.name, symbols);
}

void write_sources(const CompileJob& job, const std::string& folder) {
  const auto put = [&](const std::string& name, std::string_view text) { write_file(path_in(folder, name), {text}); };
  put(job.files[0].name, wrap(job));
  for (size_t i = 1; i < job.files.size(); ++i) put(job.files[i].name, job.files[i].text);
  for (const SourceFile& shim : host_shims()) put(shim.name, shim.text);
  // A header that fails only if it is reached: one behind `#ifndef __KILN_HOST__` costs nothing.
  for (const std::string& header : job.system_headers) {
    for (const auto& [prefix, name] : gpu_only_headers) {
      if (header.starts_with(prefix) && !contains(header, "..")) put(header, kiln::format("{}{}\n", marker, name));
    }
  }
}

std::vector<std::string> compile_words(const CompileJob& job, const Toolkit& toolkit) {
  std::vector<std::string> words{find_host_compiler()};
  constexpr std::string_view flags =
      "-x c++ -std=gnu++20 -O1 -w -pipe -fPIC -fpermissive -fmax-errors=5 -fno-exceptions -fno-math-errno "
      // Line numbers alone. In the other order, -gdwarf-4 would raise the level, and GCC would track every variable.
      "-gdwarf-4 -g1 -gstatement-frontiers "
      // As on a GPU: memory has no type, integers wrap, and an endless loop stays endless.
      "-fno-strict-aliasing -fwrapv -fno-finite-loops -fno-stack-protector -U_FORTIFY_SOURCE "
      // __shared__ is thread_local. Hidden, so that two specialisations never share an array.
      "-fvisibility=hidden -fno-gnu-unique -fno-extern-tls-init -fno-threadsafe-statics "
      // Each memory access calls a hook in kiln_checks.h. No sanitizer library is linked.
      "-fsanitize=kernel-address,alignment,bounds --param=asan-instrumentation-with-call-threshold=0 "
      "--param=asan-stack=0 --param=asan-globals=0 -I. -c -o kernel.o";
  for (const std::string_view flag : split(flags, ' ')) words.emplace_back(flag);
  for (const std::string& folder : toolkit.include_folders) words.insert(words.end(), {"-isystem", folder});
  words.push_back(job.files[0].name);
  return words;
}

std::vector<std::string> link_words(const std::string& folder) {
  std::vector<std::string> words{find_host_compiler(), "-shared", "-o", "kernel.so", "kernel.o",
                                 "-Wl,-z,defs,--as-needed,--wrap=memcpy,--wrap=memset",
                                 // These have no wrappers, so a kernel that allocates fails to link.
                                 "-Wl,--wrap=malloc,--wrap=_Znwm,--wrap=_Znam"};
  // Every `extern __shared__` array, whatever its name and type, is the one dynamic buffer.
  for (const ThreadLocal& symbol : thread_locals(path_in(folder, "kernel.o"))) {
    if (!symbol.defined) words.push_back(kiln::format("-Wl,--defsym={}=kiln_dynamic_shared", symbol.name));
  }
  return words;
}

/// The first place in the user's files that a line of the log starts with or was included from.
std::optional<Location> place_in(std::string_view line, const SourceMap& map) {
  if (const size_t from = line.find("from "); from != std::string_view::npos && !contains(line, "error")) {
    line.remove_prefix(from + 5);
  }
  const std::vector<std::string_view> parts = split(line.substr(0, line.find(',')), ':');
  const auto number = parts.size() > 1 ? parse_integer(parts[1]) : std::nullopt;
  return number ? map.locate({std::string(parts[0]), static_cast<int>(*number)}) : std::nullopt;
}

}  // namespace

std::string find_host_compiler() {
  const std::string name = environment("KILN_HOST_CXX").value_or("g++");
  // Absolute, since it is run from another folder.
  if (const auto path = find_program(name)) return path_in(real_path("."), *path);
  fail(Status::environment_error, {}, "the host device builds kernels with GCC, and '{}' is not installed", name);
}

std::vector<SourceFile> host_shims() {
  std::vector<SourceFile> shims;
  for (const auto& [name, text] : embedded_under("runtime/source/shims/host")) {
    shims.push_back({std::string(name), std::string(text)});
  }
  for (const auto& [name, text] : embedded_under("runtime/source/shims/torch")) {
    if (name.starts_with("kiln_torch")) shims.push_back({std::string(name), std::string(text)});
  }
  for (const char* name :
       {"cuda.h", "cuda_runtime.h", "cuda_runtime_api.h", "device_launch_parameters.h", "device_functions.h"}) {
    shims.push_back({name, "\n"});
  }
  return shims;
}

CompileOutcome compile_for_host(const CompileJob& job, const Toolkit& toolkit, const std::string& folder,
                                const Limits& limits) {
  write_sources(job, folder);
  const Deadline deadline(limits.compile_seconds);
  const auto run = [&](std::vector<std::string> words) {
    const Command command{.words = std::move(words),
                          .variables = {"LC_ALL=C", "TMPDIR=" + folder, "CPATH=", "CPLUS_INCLUDE_PATH="},
                          .folder = folder,
                          .own_group = false};
    return run_process(command, deadline, limits.log_bytes);
  };
  Finished finished = run(compile_words(job, toolkit));
  if (finished.code == 0) finished = run(link_words(folder));
  if (finished.code == 0) return {.binary = {.image = read_file(path_in(folder, "kernel.so"))}};
  if (finished.timed_out) return {.status = Status::timeout};
  if (contains(finished.errors, "out of memory") || contains(finished.errors, "memory exhausted"))
    throw std::bad_alloc();
  if (contains(finished.errors, "unrecognized command") || contains(finished.errors, "unknown argument")) {
    fail(Status::environment_error, {}, "the host device needs GCC 11 or later; name one with KILN_HOST_CXX");
  }
  return {.status = Status::unsupported, .binary = {.log = finished.errors}};
}

Error emulation_failure(std::string_view log, const SourceMap& map) {
  std::optional<Location> where;
  std::string construct;
  for (const std::string_view line : split(log, '\n')) {
    const bool is_error =
        contains(line, "error: ") || contains(line, "Error: ") || contains(line, "undefined reference");
    if (const auto place = place_in(line, map); place && (is_error || !where)) where = place;
    if (contains(line, "Assembler messages")) construct = "inline PTX";
    if (!is_error) continue;

    const auto* known = std::ranges::find_if(signs_in_log, [&](const Construct& c) { return contains(line, c.sign); });
    if (contains(line, marker)) {
      construct = line.substr(line.find(marker) + marker.size());
    } else if (known != signs_in_log.end()) {
      construct = known->name;
    } else if (construct.empty()) {
      construct = kiln::format("this ({})", line.substr(contains(line, "error: ") ? line.find("error: ") + 7 : 0));
    }
    break;
  }
  if (construct.empty()) construct = kiln::format("this ({})", trim(log.substr(0, 400)));
  return {Status::unsupported, "the host device cannot emulate " + construct, where.value_or(map.step)};
}

}  // namespace kiln
