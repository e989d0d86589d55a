#include "trace/launcher_compiler.hpp"

#include <algorithm>
#include <filesystem>
#include <future>

#include "base/pack.hpp"
#include "base/text.hpp"
#include "compile/stored_binary.hpp"
#include "os/confine.hpp"
#include "os/elf.hpp"
#include "os/embedded.hpp"
#include "trace/operations/table.hpp"

namespace kiln {
namespace {

// Without -ftoplevel-reorder, each of the static functions in the toolkit's headers would be compiled, used or not.
constexpr std::string_view common_flags =
    "-std=gnu++17 -O0 -ftoplevel-reorder -w -pipe -fPIC -fpermissive -fmax-errors=5 -fno-diagnostics-show-caret "
    "-fno-stack-protector "
    "-fcf-protection=none -fwrapv -gdwarf-4 -g1";

const std::vector<SourceFile>& launcher_headers() {
  static const std::vector<SourceFile> headers = [] {
    std::vector<SourceFile> files{{"kiln_operations.h", operations_header()}};
    for (const auto& [name, text] : embedded_under("runtime/source/shims/torch")) {
      files.push_back({std::string(name), std::string(text)});
    }
    return files;
  }();
  return headers;
}

/// Whether the precompiled header has all that a launcher can use of this one.
bool is_supplied_to_launchers(std::string_view header) {
  constexpr std::string_view starts =
      "torch/ ATen/ c10/ THC/ pybind11/ Python.h cub/ thrust/ cooperative_groups mma.h cuda_pipeline cuda_awbarrier "
      "device_functions.h device_atomic_functions.h sm_";
  return !contains(header, "..") &&
         std::ranges::any_of(split(starts, ' '), [&](std::string_view start) { return header.starts_with(start); });
}

void write_sources_to(const std::string& folder, const std::vector<SourceFile>& files) {
  for (const auto& [name, text] : files) write_file(path_in(folder, name), {text});
}

/// Each is some tens of megabytes, and is of use to one version of Kiln and one compiler.
void keep_newest_headers(const std::string& folder) {
  namespace fs = std::filesystem;
  constexpr size_t kept = 4;
  std::multimap<fs::file_time_type, fs::path, std::greater<>> newest_first;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().filename().string().size() == 2 * sizeof(Digest))
      newest_first.emplace(entry.last_write_time(), entry);
  }
  size_t seen = 0;
  for (const auto& [time, path] : newest_first) {
    if (++seen > kept && time < fs::file_time_type::clock::now() - std::chrono::minutes(10)) fs::remove_all(path);
  }
}

void require_built(const Finished& finished) {
  if (finished.code == 0) return;
  throw Error(Status::environment_error,
              "Kiln's headers for launchers do not build; they need GCC 11 or later on x86-64", {},
              finished.errors.substr(0, 4096));
}

/// "k1.mine.cu:12:5: error: ...", or "In file included from k1.mine.cu:3,".
std::optional<Location> place_in_log(std::string_view line, const HostPart& part) {
  if (line.starts_with("In file") || line.starts_with(' ')) line.remove_prefix(line.rfind(' ') + 1);
  const std::vector<std::string_view> words = split(line.substr(0, line.find(',')), ':');
  return words.size() > 1 ? part.locate(words[0], parse_integer(words[1]).value_or(0)) : std::nullopt;
}

/// Without "{aka 'long int'}" and "[with T = ...]", and saying whose PyTorch it is that lacks a name.
std::string in_brief(std::string message) {
  for (const auto& [open, close] : {std::pair{" {aka ", '}'}, {" [with ", ']'}}) {
    for (size_t at = 0; (at = message.find(open)) != std::string::npos;) {
      message.erase(at, std::min(message.find(close, at), message.size()) + 1 - at);
    }
  }
  const bool lacks_name =
      contains(message, "member") || contains(message, "namespace '") || contains(message, "declared");
  const auto is_named = [&](const char* space) { return contains(message, space); };
  if (lacks_name && std::ranges::any_of(std::array{"'torch", "'at'", "at::", "'c10", "'cub'", "'thrust'"}, is_named)) {
    message += " (Kiln has only part of this library for launchers)";
  }
  return message.substr(0, 400);
}

}  // namespace

Error host_compile_failure(std::string_view log, const HostPart& part) {
  std::vector<std::pair<std::optional<Location>, std::string>> errors;
  std::optional<Location> led_from;
  for (const std::string_view line : split(log, '\n')) {
    const std::optional<Location> place = place_in_log(line, part);
    if (const size_t at = line.find("error: "); at != std::string_view::npos) {
      errors.emplace_back(place ? place : led_from, in_brief(std::string(line.substr(at + 7))));
    } else if (place && contains(line, "in expansion of macro") && !errors.empty() && !errors.back().first) {
      errors.back().first = place;
    } else if (place && !contains(line, "note: ")) {
      led_from = place;
    }
  }
  if (errors.empty()) return {Status::compile_error, "the launcher does not compile", part.map.step, std::string(log)};
  std::string detail;
  for (const auto& [where, message] : errors) {
    detail += kiln::format("{}: error: {}\n", to_string(where.value_or(part.map.step)), message);
  }
  return {Status::compile_error, errors[0].second, errors[0].first.value_or(part.map.step), detail};
}

LauncherCompiler::LauncherCompiler(Cache& cache, const Limits& limits)
    : cache_(cache), limits_(limits), toolkit_(find_toolkit()) {
  const std::string name = environment("KILN_HOST_CXX").value_or("g++");
  const std::optional<std::string> found = find_program(name);
  if (!found) fail(Status::environment_error, {}, "launchers are built with GCC, and '{}' is not installed", name);
  // Absolute, since it is run from another folder.
  program_ = path_in(real_path("."), *found);
  static const Digest own = sha256(pack(common_flags, launcher_headers()));
  identity_ = sha256(pack(own, build_id(program_), build_id(toolkit_.library("nvrtc"))));
}

Binary LauncherCompiler::cached(const Digest& key, const std::function<Binary()>& make) const {
  Binary binary;
  const auto is_found = [&] {
    const auto hit = cache_.find(key);
    return hit && !attempt([&] { binary = from_payload(*hit->bytes); });
  };
  if (is_found()) return binary;
  const Cache::Claim claim = cache_.claim(key, Deadline(limits_.compile_seconds));
  if (is_found()) return binary;
  binary = make();
  binary.entry = "(for a launcher)";
  cache_.store(key, to_payload(binary));
  return binary;
}

std::vector<std::string> LauncherCompiler::compiler_words(const std::string& headers, std::string_view more) const {
  std::vector<std::string> words{program_, "-I", headers, "-I."};
  for (const std::string& folder : toolkit_.include_folders) words.insert(words.end(), {"-isystem", folder});
  for (const std::string_view flags : {common_flags, more}) {
    for (const std::string_view flag : split(flags, ' ')) words.emplace_back(flag);
  }
  return words;
}

Finished LauncherCompiler::run(std::vector<std::string> words, const std::string& folder,
                               const std::string& headers) const {
  // The limit on processor time ends a compiler whose parent has been killed.
  words.insert(words.begin(), {"prlimit", kiln::format("--as={}", limits_.compile_bytes),
                               kiln::format("--cpu={:.0f}", std::min(limits_.compile_seconds + 1, 1e9))});
  const auto work = [&] {
    if (limits_.trust.files && why_no_confinement().empty()) {
      Confinement confinement{toolkit_.include_folders, {folder, "/dev/null"}};
      confinement.readable.insert(confinement.readable.end(), {headers, "/etc/ld.so.cache"});
      for (const std::string& root :
           {folder_of(folder_of(real_path(program_))), std::string("/usr"), std::string("/")}) {
        for (const char* part : {"bin", "include", "lib", "lib64", "libexec"})
          confinement.readable.push_back(path_in(root, part));
      }
      confine_this_thread(confinement);
    }
    return run_process({words, {"LC_ALL=C", "TMPDIR=" + folder, "CPATH=", "CPLUS_INCLUDE_PATH="}, folder},
                       Deadline(limits_.compile_seconds), limits_.source_bytes);
  };
  // Confinement is for good, so it gets a thread of its own.
  Finished finished = std::async(std::launch::async, work).get();
  if (finished.timed_out) {
    fail(Status::timeout, {}, "compiling the launcher took more than {} s (--compile-timeout)",
         limits_.compile_seconds);
  }
  if (contains(finished.errors, "out of memory") || contains(finished.errors, "memory exhausted")) {
    fail(Status::compile_error, {}, "g++ ran out of memory; it may use {} (--compile-memory)",
         format_bytes(limits_.compile_bytes));
  }
  finished.errors.resize(std::min<size_t>(finished.errors.size(), limits_.log_bytes));
  return finished;
}

std::string LauncherCompiler::prepare_headers(const std::string& scratch) const {
  const std::string all = path_in(real_path("."), path_in(cache_.folder(), launcher_headers_folder));
  std::string folder = path_in(all, to_hex(bytes_of(identity_)));
  const std::string precompiled = path_in(folder, "kiln_launcher.h.gch");
  const auto precompile = [&] {
    const Cache::Claim claim = cache_.claim(identity_, Deadline(limits_.compile_seconds));
    if (file_exists(precompiled)) return;
    write_sources_to(folder, launcher_headers());
    const std::string draft = random_id() + ".tmp";
    require_built(run(compiler_words(".", "-x c++-header kiln_launcher.h -o " + draft), folder, folder));
    std::filesystem::rename(path_in(folder, draft), precompiled);
    keep_newest_headers(all);
  };
  if (!cache_.folder().empty() && (file_exists(precompiled) || !attempt(precompile))) return folder;
  write_sources_to(scratch, launcher_headers());
  return scratch;
}

std::string LauncherCompiler::runner() const {
  return cached(
             sha256(pack(identity_, "runner")),
             [&] {
               const ScratchFolder scratch;
               const std::string headers = prepare_headers(scratch.path());
               write_file(scratch / "runner.cc", {"#include <kiln_launcher.h>\n#include <kiln_runner.cc>\n"});
               require_built(run(compiler_words(headers, "runner.cc -o runner -s -rdynamic -Wl,--no-as-needed,-z,now"),
                                 scratch.path(), headers));
               return Binary{.image = read_file(scratch / "runner")};
             })
      .image;
}

Binary LauncherCompiler::compile(const HostPart& part, const std::vector<std::string>& system_headers) const {
  return cached(sha256(pack(identity_, part.files)), [&] {
    const ScratchFolder scratch;
    const std::string headers = prepare_headers(scratch.path());
    write_sources_to(scratch.path(), part.files);
    for (const std::string& header : system_headers) {
      if (is_supplied_to_launchers(header)) write_file(scratch / header, {});
    }
    // PyTorch's headers bring cuBLAS's, which is too slow to parse for nothing.
    const bool wants_blas =
        std::ranges::any_of(part.files, [](const SourceFile& file) { return contains(file.text, "CUBLAS_"); });
    write_file(scratch / "launcher.cc", {"#include <kiln_launcher.h>\n", wants_blas ? "#include <cublas_v2.h>\n" : "",
                                         "#include \"", part.files[0].name, "\"\nKILN_END\n"});
    const Finished built =
        run(compiler_words(headers, "launcher.cc -o launcher.so -shared -nostdlib -Wl,-z,lazy,-Bsymbolic"),
            scratch.path(), headers);
    if (built.code != 0) throw host_compile_failure(built.errors, part);
    const Finished lines =
        run({"readelf", "--wide", "--debug-dump=decodedline", "launcher.so"}, scratch.path(), headers);
    return Binary{.image = read_file(scratch / "launcher.so"), .log = lines.output};
  });
}

}  // namespace kiln
