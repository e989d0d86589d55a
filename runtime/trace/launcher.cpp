#include "trace/launcher.hpp"

#include <algorithm>
#include <charconv>

#include "base/pack.hpp"
#include "base/text.hpp"
#include "compile/flags.hpp"
#include "compile/options.hpp"
#include "os/files.hpp"
#include "source/shims/torch/kiln_protocol.h"
#include "trace/launcher_compiler.hpp"

namespace kiln {
namespace {

/// The options' macros. They come after the precompiled header, so they cannot break it.
std::string macro_lines(const std::vector<std::string>& options) {
  std::string lines;
  for (const std::string& option : options) {
    const size_t equals = option.find('=');
    const std::string value = equals != std::string::npos ? option.substr(equals + 1) : "1";
    if (option.starts_with("-D")) lines += kiln::format("#define {} {}\n", option.substr(2, equals - 2), value);
    if (option.starts_with("-U")) lines += kiln::format("#undef {}\n", option.substr(2));
  }
  return lines;
}

/// Reads rows of readelf's, such as "k1.mine.cu  12  0x1139  x".
std::vector<LineRow> read_line_table(std::string_view table, const HostPart& part) {
  std::vector<LineRow> rows;
  for (const std::string_view line : split(table, '\n')) {
    std::vector<std::string_view> words = split(line, ' ');
    std::erase(words, "");
    if (words.size() < 3 || !words[2].starts_with("0x")) continue;
    LineRow row{.where = part.locate(words[0], parse_integer(words[1]).value_or(0)).value_or(Location{})};
    std::from_chars(words[2].begin() + 2, words[2].end(), row.address, 16);
    rows.push_back(std::move(row));
  }
  // Where one function ends and the next starts, the end comes first.
  std::ranges::sort(rows, {}, [](const LineRow& row) { return std::pair{row.address, row.where.line}; });
  return rows;
}

/// Besides those that the source exports: the one that is named, or else the launchers that no other function calls.
std::vector<HostFunction> offered_functions(const HostPart& part, const std::string& name) {
  std::vector<HostFunction> offered;
  const auto offer = [&](const auto& suits) {
    if (offered.empty()) std::ranges::copy_if(part.functions, std::back_inserter(offered), suits);
  };
  offer([&](const HostFunction& each) { return each.name == name || each.name.ends_with("::" + name); });
  if (part.has_exports) return offered;
  offer([](const HostFunction& each) { return each.launches && !each.is_called; });
  offer([](const HostFunction& each) { return !each.is_called; });
  return offered;
}

/// Each is offered where it is defined, so that one under an #if which does not hold is not.
void offer_functions(HostPart& part, const std::string& name) {
  const std::vector<HostFunction> offered = offered_functions(part, name);
  for (auto function = offered.rbegin(); function != offered.rend(); ++function) {
    std::string& text = part.files[function->file].text;
    // Of overloads only the first has a name of its own.
    const auto is_overload = [&](const HostFunction& earlier) {
      return earlier.name == function->name &&
             (earlier.file != function->file ||
              !contains(std::string_view(text).substr(earlier.end, function->end - earlier.end), "\n#el"));
    };
    if (std::none_of(function + 1, offered.rend(), is_overload))
      text.insert(function->end, kiln::format(" KILN_OFFER({})", function->name));
  }
}

}  // namespace

std::optional<Location> BuiltLauncher::locate(int64_t address) const {
  const auto next = std::ranges::upper_bound(lines, address, {}, &LineRow::address);
  return next != lines.begin() && next[-1].where.line > 0 ? std::optional(next[-1].where) : std::nullopt;
}

std::string launcher_identity(const KernelSource& source) {
  return pack(kiln_launcher::protocol_version) + identity_of(source);
}

BuiltLauncher build_launcher(const KernelSource& source, Cache& cache, const BuildOptions& options) {
  if (options.bundle != nullptr) {
    const auto found = options.bundle->kernels.find(launcher_identity(source));
    if (found != options.bundle->kernels.end()) return unpack<BuiltLauncher>(found->second.binary, PackFormat::named);
    fail(Status::unsupported, source.where, "the bundle has no launcher that this Kiln can call here; make it again");
  }
  const Unit unit = gather_unit(source, options.limits);
  HostPart part = host_part_of(unit);
  // A `torch` step's generated code offers itself.
  if (source.interface.empty()) offer_functions(part, source.name);
  part.files[0].text.insert(0, macro_lines(nvrtc_options(source, options.limits.trust, unit.files)));
  const LauncherCompiler compiler(cache, options.limits);
  Binary binary = compiler.compile(part, unit.system_headers);
  return {compiler.runner(),
          std::move(binary.image),
          read_line_table(binary.log, part),
          std::move(part.launches),
          std::move(part.functions),
          std::move(part.shared_variables),
          std::move(part.overloaded_kernels)};
}

}  // namespace kiln
