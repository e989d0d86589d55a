#include "compile/diagnostics.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/text.hpp"
#include "compile/probe.hpp"
#include "os/elf.hpp"

namespace kiln {
namespace {

/// ptxas gives its limits in hexadecimal, as in "uses too much shared data (0x10000 bytes, 0xc000 max)".
std::string in_plain_words(std::string_view message) {
  const auto size_after = [&](std::string_view start) {
    return std::strtoll(std::string(message.substr(message.find(start) + start.size())).c_str(), nullptr, 16);
  };
  if (!contains(message, " data (0x") || !contains(message, " bytes, 0x")) return std::string(message);
  const int64_t used = size_after(" data (0x");
  const int64_t most = size_after(" bytes, 0x");
  if (contains(message, "too much shared")) {
    return kiln::format(
        "the kernel has {} of static shared memory, and the limit is {}; for more, declare it `extern "
        "__shared__` and give its size under 'shared'",
        format_bytes(used), format_bytes(most));
  }
  if (!contains(message, "constant data")) return std::string(message);
  return kiln::format("the source has {} bytes of constant memory, and the limit is {}", used, format_bytes(most));
}

/// Adds what to do about a missing or an overloaded function. ptxas and the linker name one by its symbol.
std::string with_advice(std::string_view message) {
  const std::vector<std::string_view> parts = split(message, '\'');
  const bool is_missing = message.starts_with("Unresolved extern") || message.starts_with("Undefined reference");
  if (message.starts_with("cannot determine which instance of overloaded function")) {
    return std::string(message) +
           "; a kernel's name may be followed by its parameter types, as in k(const float*, int)";
  }
  if (!is_missing || parts.size() < 3) return in_plain_words(message);
  return kiln::format("{}{}' is used, and nothing defines it; list the file that does under 'link'", undefined_symbol,
                      demangle(std::string(parts[1])));
}

/// Reads "file(12): error #20-D: message", "file:12:3: error: message" or "ptxas error : message".
std::optional<Diagnostic> read_heading(std::string_view line) {
  if (line.starts_with(' ')) return std::nullopt;
  const size_t close = line.find("): ");
  const size_t open = line.rfind('(', close);
  Diagnostic diagnostic;
  if (close != std::string_view::npos && open != std::string_view::npos) {
    if (const auto number = parse_integer(line.substr(open + 1, close - open - 1))) {
      diagnostic.where = {std::string(line.substr(0, open)), static_cast<int>(*number)};
      line.remove_prefix(close + 3);
    }
  }
  if (const auto parts = split(line, ':');
      diagnostic.where.file.empty() && parts.size() > 4 && parse_integer(parts[2])) {
    diagnostic.where = {std::string(parts[0]), static_cast<int>(parse_integer(parts[1]).value_or(0))};
    line = trim({parts[3].begin(), line.end()});
  }
  if (line.starts_with("nvrtc: ")) line.remove_prefix(7);
  const size_t colon = line.find(": ");
  if (colon == std::string_view::npos) return std::nullopt;
  const std::string_view severity = line.substr(0, colon);
  diagnostic.is_error = contains(severity, "error") || contains(severity, "Error") || contains(severity, "fatal");
  if (!diagnostic.is_error && !contains(severity, "warning")) return std::nullopt;
  diagnostic.message = with_advice(trim(line.substr(colon + 2)));
  return diagnostic;
}

/// Rewrites each "line 3 of k1.code" as the user's place, and collects those places.
std::string translate_notes(std::string text, const SourceMap& map, std::vector<Location>& places) {
  for (size_t at = text.find("line "); at != std::string::npos; at = text.find("line ", at + 1)) {
    const size_t of = text.find(" of ", at);
    if (of == std::string::npos) break;
    const auto line = parse_integer(std::string_view(text).substr(at + 5, of - at - 5));
    const size_t end = std::min(text.find_first_of(" )\n", of + 4), text.size());
    const auto place = line ? map.locate({text.substr(of + 4, end - of - 4), static_cast<int>(*line)}) : std::nullopt;
    if (place) text.replace(at, end - at, to_string(places.emplace_back(*place)));
  }
  return text;
}

/// Rewrites the "k1.code(3)" that a note starts with.
std::string translate_place(std::string_view note, const SourceMap& map) {
  const size_t open = note.find('(');
  const size_t close = note.find(')');
  const auto line = parse_integer(note.substr(open + 1, close - open - 1));
  const auto place = line ? map.locate({std::string(note.substr(0, open)), static_cast<int>(*line)}) : std::nullopt;
  return place ? to_string(*place).append(note.substr(close + 1)) : std::string(note);
}

void translate(Diagnostic& diagnostic, const SourceMap& map) {
  if (diagnostic.message == "unrecognized token" && contains(diagnostic.context, "\u00a0"))
    diagnostic.message += "; this line has a no-break space, where C++ needs a plain one";
  std::vector<Location> places;
  if (const auto own = map.locate(diagnostic.where)) places.push_back(*own);
  const bool in_system_header = places.empty() && diagnostic.where.file.starts_with('/');
  if (in_system_header) diagnostic.context += kiln::format("  in {}\n", to_string(diagnostic.where));
  diagnostic.message = translate_notes(diagnostic.message, map, places);
  diagnostic.context = translate_notes(diagnostic.context, map, places);
  // The user's line is the useful one, even when the error arises in a header that it instantiates.
  const auto users = std::ranges::find_if_not(places, [&](const Location& place) {
    return is_bundled_helper(place) || (diagnostic.is_error && is_in_cutlass(place));
  });
  diagnostic.where = users != places.end() ? *users : places.empty() ? map.step : places.front();
}

}  // namespace

std::string Diagnostic::text() const {
  return kiln::format("{}: {}: {}\n{}", to_string(where), is_error ? "error" : "warning", message, context);
}

std::vector<CompilerMessage> errors_in(std::string_view log) {
  std::vector<CompilerMessage> errors;
  for (const std::string_view line : split(log, '\n')) {
    if (const auto heading = read_heading(line); heading && heading->is_error)
      errors.push_back({heading->where, heading->message});
  }
  return errors;
}

std::vector<Diagnostic> read_diagnostics(std::string_view log, const SourceMap& map) {
  std::vector<Diagnostic> found;
  bool open = false;
  for (const std::string_view line : split(log, '\n')) {
    if (auto heading = read_heading(line)) {
      found.push_back(std::move(*heading));
      open = true;
    } else if (open && contains(line, "): note") && !line.starts_with(' ')) {
      found.back().context += translate_place(line, map) + '\n';
    } else if (open && line.starts_with(' ')) {
      found.back().context.append(line) += '\n';
    } else if (!line.empty()) {
      open = false;
    }
  }
  // The signature probe repeats whatever is wrong with the kernel's name, and libcu++ repeats the shims' macros.
  std::erase_if(found, [&](const Diagnostic& diagnostic) {
    return (&diagnostic != found.data() && contains(diagnostic.context, probe_name)) ||
           (!diagnostic.is_error && contains(diagnostic.message, "redefinition") && !map.locate(diagnostic.where));
  });
  for (Diagnostic& diagnostic : found) {
    if (diagnostic.where.file.starts_with("__nv_name_map")) diagnostic.context.clear();
    translate(diagnostic, map);
  }
  // The user can do nothing about these.
  std::erase_if(found, [](const Diagnostic& diagnostic) {
    return !diagnostic.is_error && (contains(diagnostic.message, "PCH ") || is_in_cutlass(diagnostic.where));
  });
  std::vector<Diagnostic> ordered;
  std::ranges::copy_if(found, std::back_inserter(ordered), &Diagnostic::is_error);
  std::ranges::remove_copy_if(found, std::back_inserter(ordered), &Diagnostic::is_error);
  return ordered;
}

Error compile_failure(std::string_view log, const SourceMap& map) {
  const std::vector<Diagnostic> diagnostics = read_diagnostics(log, map);
  if (diagnostics.empty() || !diagnostics[0].is_error) {
    return {Status::compile_error, "the kernel does not compile", map.step, std::string(log)};
  }
  std::string detail;
  for (const Diagnostic& diagnostic : diagnostics) detail += diagnostic.text();
  return {Status::compile_error, diagnostics[0].message, diagnostics[0].where, detail};
}

}  // namespace kiln
