#include "source/device_source.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "source/shims.hpp"

namespace kiln {
namespace {

constexpr int most_revisions = 32;
/// A header of the user's that gives this many tokens is a library.
constexpr size_t library_tokens = 20'000;

/// The text between the first two `quote`s.
std::string_view quoted_in(std::string_view message, char quote) {
  const std::vector<std::string_view> parts = split(message, quote);
  return parts.size() > 2 ? parts[1] : "";
}

/// "f" for `float a::f<int>(int)`.
std::string function_name_in(std::string_view function) {
  const std::string spelt = replace_all(std::string(function), "(anonymous namespace)", "");
  const std::vector<std::string_view> tokens = tokenise(spelt);
  std::string_view name;
  for (size_t at = 0; at < tokens.size() && tokens[at] != "(" && name != "operator";) {
    if (is_identifier(tokens[at])) name = tokens[at];
    at = tokens[at] == "<" ? skip_brackets(tokens, at) : at + 1;
  }
  return std::string(name);
}

/// Whether a name has the form of one from a header that NVRTC lacks, or of a GNU extension.
bool looks_supplied(std::string_view name) {
  const auto starts = [&](std::string_view start) { return name.starts_with(start); };
  return name.ends_with("_t") || std::ranges::any_of(split("cuComplex cuFloat cuDouble FLT_ DBL_ M_ INT UINT PRI FP_ "
                                                           "__builtin __attribute __typeof __int128 _Float "
                                                           "_Complex cuda CU cublas curand cufft nccl thrust FILE",
                                                           ' '),
                                                     starts);
}

}  // namespace

DeviceSource::DeviceSource(PreprocessorInput input, ReachRules rules)
    : input_(std::move(input)), rules_(std::move(rules)) {
  read();
}

void DeviceSource::read() {
  filter_.reset();
  // The compiler has its own words for what is wrong with a directive.
  if (attempt([&] { source_.emplace(input_); })) return;
  const Tokens tokens = source_->tokens();
  if (const auto at = find_unmatched_bracket(tokens)) {
    unreadable_ = {source_->place_of(*at), kiln::format("this '{}' has no partner", tokens[*at])};
  } else if (auto declarations = find_declarations(tokens)) {
    has_host_code_ |= filter_.emplace(*source_, std::move(*declarations), rules_).has_host_code();
    edited_ = has_host_code_ ? filter_->edited() : std::vector(tokens.begin(), tokens.end());
    if (has_host_code_) leave_out_unused_libraries();
  }
}

/// Host code includes Thrust and CUB for their algorithms, which NVRTC cannot take.
void DeviceSource::leave_out_unused_libraries() {
  constexpr std::array<std::string_view, 2> libcudacxx{"cuda", "::"};
  const std::vector<std::string_view> roots = identifiers(rules_.roots);
  const auto is_used = [&](std::string_view space) { return has_token(edited_, space) || has_token(roots, space); };
  const bool uses_cub = is_used("cub");
  const bool uses_any = uses_cub || is_used("thrust") || !std::ranges::search(edited_, libcudacxx).empty();
  for (const Preprocessed::Inclusion& header : source_->inclusions()) {
    const bool is_library = header.name.starts_with("cub/") || header.name.starts_with("thrust/");
    const bool is_needless = !uses_any || (header.name.starts_with("thrust/") && uses_cub && !is_used("thrust"));
    if (header.is_system && is_library && is_needless) source_->leave_out(header);
  }
}

std::string DeviceSource::preamble(Tokens tokens) const {
  SourceWords words{.used = tokenise(rules_.roots), .kernel = rules_.roots};
  std::ranges::copy_if(tokens, std::back_inserter(words.used), [](std::string_view token) { return !token.empty(); });
  if (filter_) {
    words.declared = filter_->names_that_stay(false);
    words.declared.insert(source_->defined().begin(), source_->defined().end());
    for (const auto& header : source_->inclusions()) words.included.insert(header.name);
  }
  return implicit_includes(words) + implicit_declarations(words);
}

std::optional<size_t> DeviceSource::end_of_slow_headers() const {
  const Tokens tokens = source_->tokens();
  const size_t kernel = std::ranges::find(edited_, "__global__") - edited_.begin();
  std::optional<size_t> end;
  for (const Preprocessed::Inclusion& header : source_->inclusions()) {
    const bool is_slow =
        header.is_system ? is_template_library(header.name) : header.end_token - header.first_token > library_tokens;
    if (!is_slow || header.end_token > kernel || header.end_piece <= end) continue;
    const Tokens before = tokens.first(header.end_token);
    if (before.empty() || (contains(";}", before.back()) && !find_unmatched_bracket(before))) end = header.end_piece;
  }
  return end;
}

DeviceSource::Text DeviceSource::text(bool wants_headers) const {
  const std::optional<size_t> end = filter_ && wants_headers ? end_of_slow_headers() : std::nullopt;
  if (end) return {preamble(edited_) + source_->text(edited_, 0, *end), source_->text(edited_, *end)};
  if (filter_ && (has_host_code_ || source_->depends_on_nvcc()))
    return {"", preamble(edited_) + source_->text(edited_)};
  // The compiler has not confirmed which branches are taken, so the words of all of them count.
  std::vector<std::string_view> tokens;
  for (const SourceFile& file : input_.files) std::ranges::copy(words_of(file.text), std::back_inserter(tokens));
  return {"", preamble(tokens) + find_named(input_.files, input_.main)->text};
}

bool DeviceSource::revise(std::span<const CompilerMessage> errors) {
  if (!filter_ || ++revisions_ > most_revisions) return false;
  for (const auto& [where, text] : errors) {
    if (const size_t at = text.find(failed_check); at != std::string::npos) {
      const int64_t number = parse_integer(trim(text.substr(at + failed_check.size()))).value_or(0);
      input_.misjudged.erase(input_.misjudged.upper_bound(number), input_.misjudged.end());
      if (!input_.misjudged.insert(number).second) return false;
      read();
      return true;
    }
  }
  if (!has_host_code_) {
    // It is behind a condition that was misjudged, or in a header of the toolkit's.
    has_host_code_ =
        std::ranges::any_of(errors, [](const CompilerMessage& error) { return contains(error.text, "JIT mode"); });
    if (has_host_code_) read();
    return has_host_code_;
  }
  bool has_changed = false;
  for (const CompilerMessage& error : errors) has_changed |= filter_->dispense_with(error.where);
  edited_ = filter_->edited();
  return has_changed;
}

std::optional<CompilerMessage> DeviceSource::explain(const CompilerMessage& error) const {
  // With its host code still there, the file gives many errors that are beside the point.
  if (!filter_) return unreadable_ && contains(error.text, "JIT mode") ? unreadable_ : std::nullopt;
  const bool is_unresolved = error.text.starts_with(undefined_symbol);
  if (!is_unresolved && !error.text.ends_with("is undefined")) return std::nullopt;
  const std::string name =
      is_unresolved ? function_name_in(quoted_in(error.text, '\'')) : std::string(quoted_in(error.text, '"'));
  const std::optional<Location> host_function = filter_->find_host_function(name);
  if (!host_function || (!is_unresolved && filter_->has_dispensed_with(name))) return std::nullopt;
  return CompilerMessage{is_unresolved ? *host_function : error.where,
                         kiln::format("device code calls the host function \"{}\"; mark it __device__", name)};
}

bool DeviceSource::needs_what_went(const CompilerMessage& error) const {
  return filter_ && error.text.ends_with("is undefined") && filter_->has_dispensed_with(quoted_in(error.text, '"'));
}

bool DeviceSource::may_be_blameless(const CompilerMessage& error) const {
  const auto& [where, text] = error;
  if (!filter_) return !unreadable_;
  const auto says = [&](std::string_view part) { return contains(error.text, part); };
  const auto signs = split(
      "JIT mode|cannot open source file|#error directive|namespace \"std|namespace \"thrust|must be a class or "
      "namespace name|"
      "dynamic initialization|must be a namespace name|invalid redeclaration of type name|has already been defined",
      '|');
  if (std::ranges::any_of(signs, says) || where.file.starts_with('/')) return true;
  if (needs_what_went(error) || (says("is undefined") && looks_supplied(quoted_in(text, '"')))) return true;
  // A mistake is seldom in a library that the file includes.
  const size_t kernel = std::ranges::find(edited_, "__global__") - edited_.begin();
  return has_host_code_ && kernel < edited_.size() && source_->place_of(kernel).file != where.file &&
         where.file.starts_with("kiln.unit/") && where.file != input_.main;
}

}  // namespace kiln
