#include "source/unit.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "base/text.hpp"
#include "os/embedded.hpp"
#include "os/toolkit.hpp"
#include "os/user_files.hpp"
#include "source/includes.hpp"
#include "source/python.hpp"
#include "source/shims.hpp"

namespace kiln {
namespace {

// NVRTC looks for a quoted header beside the file that includes it. With bare names that would be the current folder,
// whose files are not in the key.
constexpr std::string_view unit_folder = "kiln.unit/";

constexpr std::array<std::string_view, 6> library_endings{".a", ".o", ".cubin", ".fatbin", ".ltoir", ".ptx"};

std::string in_unit_folder(std::string_view name) { return std::string(unit_folder).append(name); }

std::string include_line(const std::string& name) { return kiln::format("#include \"{}\"\n", name); }

/// Whether a macro is meant for the toolkit's headers. Any other is hidden from them: `N` would break CUB.
bool configures_toolkit(std::string_view name) {
  return name == "NDEBUG" || name.starts_with('_') ||
         std::ranges::any_of(std::array{"CUB_", "CCCL_", "CUDA_", "THRUST_", "LIBCUDACXX_"},
                             [&](const char* prefix) { return name.starts_with(prefix); });
}

/// Where a spec's sources and their includes are looked for, after the folder of the file that names them.
std::vector<std::string> kernel_source_folders(const std::string& spec_path) {
  const std::string folder = folder_of(spec_path);
  return {path_in(folder, "kernel_sources"), path_in(folder, "../kernel_sources"), embedded_path("kernel_sources")};
}

/// For NVRTC, CuTe declares its own tensor map, as CUDA 12 aligned it. Structs that hold one would then not be laid out
/// as they are for nvcc, or in a launcher.
std::string with_toolkits_tensor_map(const std::string& cute_header) {
  return replace_all(cute_header, "struct alignas(64) { char bytes[128]; }",
                     "struct alignas(__CUDACC_VER_MAJOR__ >= 13 ? 128 : 64) { char bytes[128]; }");
}

class Gatherer {
 public:
  Gatherer(const KernelSource& source, const Limits& limits)
      : source_(source), trust_(limits.trust), bytes_left_(limits.source_bytes) {
    unit_.map.step = source.where;
    unit_.files.push_back({.name = in_unit_folder("main.cu")});
  }

  Unit gather() && {
    const std::string spec_folder = folder_of(source_.where.file);
    std::string main;
    for (const auto& [name, value] : source_.defines) {
      const std::string line = resolve_includes(kiln::format("#define {} {}\n", name, replace_all(value, "\n", " ")),
                                                source_folder(), {source_.where.file});
      if (!configures_toolkit(name)) hidden_macros_.push_back({name, line});
      main += line;
    }
    for (const Fragment& linked : source_.linked) add_linked(linked, main);
    for (const Fragment& fragment : source_.fragments) {
      const auto& [kind, text, where] = fragment;
      if (kind == Fragment::Kind::generated) main += resolve_includes(text, spec_folder, {where.file});
      if (kind == Fragment::Kind::inline_code) main += include_line(add(text, where));
      if (kind == Fragment::Kind::file) main += include_line(add_file(find_source(fragment, trust_), where));
    }
    // A list to work through, not recursion: a chain of includes may be long.
    for (size_t i = 0; i < pending_.size(); ++i) {
      const auto [index, start] = pending_[i];
      std::string text = resolve_includes(std::string(unit_.files[index].text), folder_of(start.file), start);
      unit_.files[index].text = std::move(text);
    }

    unit_.files[0].text = main;
    add_implicit_headers();
    unit_.system_headers.assign(system_headers_.begin(), system_headers_.end());
    return std::move(unit_);
  }

 private:
  /// Those that the compiler may come to include for a source that does not.
  void add_implicit_headers() {
    SourceWords words{.used = words_of(source_.name),
                      .included = {system_headers_.begin(), system_headers_.end()},
                      .kernel = source_.name};
    for (const SourceFile& file : unit_.files) std::ranges::copy(words_of(file.text), std::back_inserter(words.used));
    const std::string lines = implicit_includes(words);
    for (const Include& include : find_includes(lines)) system_headers_.emplace(include.name);
  }

  void add_linked(const Fragment& linked, const std::string& macros) {
    const std::string path = find_source(linked, trust_);
    const auto has_ending = [&](std::string_view ending) { return path.ends_with(ending); };
    if (std::ranges::none_of(library_endings, has_ending)) {
      unit_.linked_sources.push_back(add_named("main", macros + include_line(add_file(path, linked.where))));
      return;
    }
    if (!trust_.native_code)
      reject(linked.where, "this service links sources only, and '{}' is compiled code", linked.text);
    const InputFile file = open_input(path, trust_);
    bytes_left_ -= file.size();
    if (bytes_left_ < 0) reject(linked.where, "'{}' is larger than --max-source-bytes allows", linked.text);
    unit_.libraries.push_back({base_name(path), file.read(0, file.size())});
    unit_.map.starts.push_back({base_name(path), {path}});
  }

  /// An installed CUTLASS is read from this machine, whoever sent the request.
  [[nodiscard]] Trust trust_for(const std::string& path) const {
    const bool is_installed =
        cutlass_ && (path.starts_with(*cutlass_ + "/cute/") || path.starts_with(*cutlass_ + "/cutlass/"));
    return is_installed ? Trust{} : trust_;
  }

  [[nodiscard]] std::string source_folder() const {
    const Fragment& last = source_.fragments.back();
    return folder_of(last.kind == Fragment::Kind::file ? find_source(last, trust_) : source_.where.file);
  }

  /// `hint` only makes the name recognisable where it cannot be translated, as in a GPU's assertion message.
  std::string add_named(std::string_view hint, std::string text) {
    std::string name = kiln::format("k{}.{}", unit_.files.size(), hint.substr(0, 64));
    std::ranges::replace_if(name, [](char c) { return !is_word_character(c) && c != '.'; }, '_');
    unit_.files.push_back({in_unit_folder(name), std::move(text)});
    return unit_.files.back().name;
  }

  std::string add(std::string text, const Location& start, std::string_view hint = "code") {
    bytes_left_ -= std::ssize(text);
    if (bytes_left_ < 0) reject(start, "the kernel's sources are larger than --max-source-bytes allows");
    if (!text.ends_with('\n')) text += '\n';
    pending_.emplace_back(unit_.files.size(), start);
    unit_.map.starts.push_back({add_named(hint, std::move(text)), start});
    return unit_.map.starts.back().name;
  }

  std::string add_file(const std::string& path, const Location& named_at) {
    // One file under two paths must stay one file, or `#pragma once` would fail.
    const std::string identity = input_identity(path, trust_for(path));
    if (const auto known = names_.find(identity); known != names_.end()) return known->second;
    std::string text =
        with_location(named_at, [&] { return read_text(path, {bytes_left_, "--max-source-bytes"}, trust_for(path)); });
    if (is_python_path(path)) text = read_python_extension(text, path).code;
    if (path.ends_with("cute/arch/copy_sm90_desc.hpp")) text = with_toolkits_tensor_map(text);
    return names_[identity] = add(std::move(text), {path, 1}, base_name(path));
  }

  /// A file that includes a system header with the spec's macros set aside.
  std::string add_shielded(const std::string& header) {
    std::string& name = names_["<" + header];
    if (!name.empty()) return name;
    std::string before;
    std::string after;
    // NVRTC has no push_macro.
    for (const auto& macro : hidden_macros_) {
      before += kiln::format("#undef {}\n", macro.name);
      after += kiln::format("#undef {}\n{}", macro.name, macro.value);
    }
    return name = add_named("system", kiln::format("{}#include <{}>\n{}", before, header, after));
  }

  [[nodiscard]] std::optional<std::string> find(const Include& include, const std::string& folder) {
    std::vector<std::string> folders = source_.include_dirs;
    std::ranges::move(kernel_source_folders(source_.where.file), std::back_inserter(folders));
    if (include.kind != Include::Kind::angled) folders.insert(folders.begin(), folder);
    if (include.name.starts_with("cute/") || include.name.starts_with("cutlass/")) {
      if (!cutlass_) cutlass_ = find_cutlass();
      if (cutlass_) folders.push_back(*cutlass_);
    }
    for (const std::string& candidate : folders) {
      if (std::string path = path_in(candidate, std::string(include.name)); text_exists(path, trust_for(path)))
        return path;
    }
    return std::nullopt;
  }

  /// The text with each header of the user's renamed to its copy in the unit.
  std::string resolve_includes(const std::string& text, const std::string& folder, Location where) {
    std::string result;
    size_t done = 0;
    for (const Include& include : find_includes(text)) {
      const size_t at = include.name.data() - text.data();
      if (at < done) continue;
      const std::string_view before = std::string_view(text).substr(done, at - done);
      if (where.line > 0) where.line += static_cast<int>(std::ranges::count(before, '\n'));
      result += before;
      done = at + include.name.size();

      const std::string header(include.name);
      if (const auto path = find(include, folder)) {
        result += add_file(*path, where);
      } else if (trust_.files && (header.starts_with('/') || contains(header, ".."))) {
        // It is no header of the toolkit's, and making the key would read it.
        result += include.kind == Include::Kind::indirect ? header : base_name(header) + " (not among the files)";
      } else {
        system_headers_.insert(header);
        result += hidden_macros_.empty() || include.kind == Include::Kind::indirect ? header : add_shielded(header);
      }
    }
    return result.append(text, done);
  }

  const KernelSource& source_;
  const Trust& trust_;
  int64_t bytes_left_;
  Unit unit_;
  std::vector<Named<std::string>> hidden_macros_;  ///< each with the line that defines it
  std::vector<std::pair<size_t, Location>> pending_;
  std::map<std::string, std::string> names_;
  std::set<std::string> system_headers_;
  std::optional<std::string> cutlass_;  ///< its include folder, once a file has asked for it
};

void write_in_place(const Unit& unit, const SourceFile& file, std::set<std::string>& once, std::string& out) {
  const bool single = contains(file.text, "#pragma once");
  if (!once.insert(file.name).second) return;
  for (const std::string_view line : split(std::string_view(file.text).substr(0, file.text.rfind('\n')), '\n')) {
    const std::vector<Include> includes = find_includes(line);
    const bool direct = !includes.empty() && includes[0].kind != Include::Kind::indirect;
    if (const SourceFile* inner = direct ? find_named(unit.files, includes[0].name) : nullptr) {
      write_in_place(unit, *inner, once, out);
    } else if (trim(line) != "#pragma once") {
      out.append(line) += '\n';
    }
  }
  if (!single) once.erase(file.name);
}

}  // namespace

std::string find_source(const Fragment& source, const Trust& trust) {
  std::vector<std::string> folders = kernel_source_folders(source.where.file);
  folders.insert(folders.begin(), folder_of(source.where.file));
  for (const std::string& folder : folders) {
    if (std::string path = path_in(folder, source.text); text_exists(path, trust)) return path;
  }
  reject(source.where, "cannot find the source '{}' beside the spec or in kernel_sources/", source.text);
}

std::optional<Location> SourceMap::locate(const Location& in_unit) const {
  const auto* start = find_named(starts, in_unit_folder(base_name(in_unit.file)));
  if (start == nullptr) return std::nullopt;
  return Location{start->value.file, start->value.line + in_unit.line - 1};
}

bool is_bundled_helper(const Location& where) { return contains(where.file, "kernel_sources/kiln/"); }

bool is_in_cutlass(const Location& where) {
  return contains(where.file, "include/cute/") || contains(where.file, "include/cutlass/");
}

Unit gather_unit(const KernelSource& source, const Limits& limits) { return Gatherer(source, limits).gather(); }

std::string flatten(const Unit& unit) {
  std::set<std::string> once;
  std::string out;
  write_in_place(unit, unit.files[0], once, out);
  return out;
}

}  // namespace kiln
