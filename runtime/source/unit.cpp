#include "source/unit.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "base/text.hpp"
#include "os/embedded.hpp"
#include "os/user_files.hpp"
#include "source/host_parts.hpp"
#include "source/includes.hpp"
#include "source/python.hpp"
#include "source/shims.hpp"

namespace kiln {
namespace {

// NVRTC looks for a quoted header beside the file that includes it. With bare names that would be the current folder,
// whose files are not in the key.
constexpr std::string_view unit_folder = "kiln.unit/";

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

std::string find_source(const Fragment& source, const Trust& trust) {
  std::vector<std::string> folders = kernel_source_folders(source.where.file);
  folders.insert(folders.begin(), folder_of(source.where.file));
  for (const std::string& folder : folders) {
    if (std::string path = path_in(folder, source.text); text_exists(path, trust)) return path;
  }
  reject(source.where, "cannot find the source '{}' beside the spec or in kernel_sources/", source.text);
}

class Gatherer {
 public:
  Gatherer(const KernelSource& source, const Limits& limits, bool is_for_host = false)
      : source_(source), is_for_host_(is_for_host), trust_(limits.trust), bytes_left_(limits.source_bytes) {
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

    if (is_for_host_) return std::move(*this).finish(main);
    keep_device_code(main);

    const auto texts = [&] {
      std::vector<std::string_view> all{source_.name, main};
      for (const SourceFile& file : unit_.files) all.emplace_back(file.text);
      return all;
    };
    // As under load_inline, PyTorch needs no include.
    const std::string torch = torch_for_kernels(texts());
    if (!stand_in_.empty()) {
      const std::string lines = resolve_includes(host_header_stand_in(texts()), "", {});
      find_named(unit_.files, stand_in_)->text = lines;
    }
    const std::string implicit = torch + implicit_declarations(texts());
    for (const Include& include : find_includes(implicit)) system_headers_.emplace(include.name);
    return std::move(*this).finish(implicit + main);
  }

 private:
  Unit finish(std::string main) && {
    unit_.files[0].text = std::move(main);
    unit_.system_headers.assign(system_headers_.begin(), system_headers_.end());
    return std::move(unit_);
  }

  void keep_device_code(const std::string& main) {
    // With this option a function needs no mark to be device code.
    const auto unmarked = [](const std::string& option) {
      return contains(option, "default-device") || contains(option, "device-as-default");
    };
    if (std::ranges::any_of(source_.options, unmarked)) return;
    std::vector<SourceText> files;
    for (const auto& [index, start] : pending_) {
      if (!start.file.starts_with(embedded_path(""))) files.push_back({&unit_.files[index].text, start});
    }
    // The spec's macros may stand for marks, or name what the files declare.
    std::string macros = main;
    files.push_back({&macros, source_.where});
    set_host_parts_aside(files, source_.name + " " + join(source_.symbols, " "));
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
    const std::string identity = input_identity(path, trust_);
    if (const auto known = names_.find(identity); known != names_.end()) return known->second;
    std::string text =
        with_location(named_at, [&] { return read_text(path, {bytes_left_, "--max-source-bytes"}, trust_); });
    if (is_python_path(path)) text = read_python_extension(text, path).code;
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

  [[nodiscard]] std::optional<std::string> find(const Include& include, const std::string& folder) const {
    std::vector<std::string> folders = source_.include_dirs;
    std::ranges::move(kernel_source_folders(source_.where.file), std::back_inserter(folders));
    if (include.kind != Include::Kind::angled) folders.insert(folders.begin(), folder);
    for (const std::string& candidate : folders) {
      if (std::string path = path_in(candidate, std::string(include.name)); text_exists(path, trust_)) return path;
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
      } else if (!is_for_host_ && is_host_header(header)) {
        if (stand_in_.empty()) stand_in_ = add_named("host", "");
        result += stand_in_;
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
  bool is_for_host_;
  const Trust& trust_;
  int64_t bytes_left_;
  Unit unit_;
  std::vector<Named<std::string>> hidden_macros_;  ///< each with the line that defines it
  std::vector<std::pair<size_t, Location>> pending_;
  std::map<std::string, std::string> names_;
  std::set<std::string> system_headers_;
  std::string stand_in_;  ///< the file that is included in place of headers for host code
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

std::optional<Location> SourceMap::locate(const Location& in_unit) const {
  const auto* start = find_named(starts, in_unit_folder(base_name(in_unit.file)));
  if (start == nullptr) return std::nullopt;
  return Location{start->value.file, start->value.line + in_unit.line - 1};
}

bool is_bundled_helper(const Location& where) { return contains(where.file, "kernel_sources/kiln/"); }

Unit gather_unit(const KernelSource& source, const Limits& limits) { return Gatherer(source, limits).gather(); }

Unit gather_host_unit(const KernelSource& source, const Limits& limits) {
  return Gatherer(source, limits, true).gather();
}

std::string flatten(const Unit& unit) {
  std::set<std::string> once;
  std::string out;
  write_in_place(unit, unit.files[0], once, out);
  return out;
}

}  // namespace kiln
