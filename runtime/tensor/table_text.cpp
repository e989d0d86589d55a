#include "tensor/table_text.hpp"

#include <csv.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <functional>
#include <ranges>

#include "base/error.hpp"
#include "base/handle.hpp"
#include "base/text.hpp"

namespace kiln {
namespace {

bool is_in_any_case(std::string_view cell, std::string_view lower_case) {
  return std::ranges::equal(cell, lower_case, {}, [](unsigned char c) { return std::tolower(c); });
}

/// Such as #DIV/0!, #NAME? and #N/A, which spreadsheets translate, or the ##### of a narrow column with more after it.
bool starts_with_formula_error(std::string_view text) {
  const std::string_view word = text.substr(0, text.find_first_of("\t;|, "));
  const bool is_overflow = word.starts_with("###") && word.size() < text.size() && text[word.size()] != ' ';
  return word.starts_with('#') && (word.ends_with('!') || word.ends_with('?') || word.find('/') - 2 < 2 ||
                                   word == "#NV" || word == "#NA" || is_overflow);
}

bool marks_missing_value(std::string_view cell) {
  constexpr std::array marks{"",     "-",   "--",   ".",    "?",   "na",      "n/a",       "n.a.",
                             "<na>", "nat", "null", "none", "nil", "missing", "undefined", "\\n"};
  return starts_with_formula_error(cell) || cell.starts_with("Err:") ||
         std::ranges::any_of(marks, [&](const char* mark) { return is_in_any_case(cell, mark); });
}

}  // namespace

std::vector<TextRow> table_rows(std::string_view text, char separator) {
  // DOS ends a file with 0x1a.
  text = text.substr(0, text.find_last_not_of(" \x1a") + 1);
  std::vector<TextRow> rows;
  int line = 0;
  bool follows_blank = false;
  for (const std::string_view row : split(text, '\n')) {
    ++line;
    const bool is_blank = separator == ' ' ? row.empty() : row.find_first_not_of(' ') == std::string_view::npos;
    // MATLAB's kind only at the top, since below that '%' may start a row's name.
    const bool is_comment = (rows.empty() && (row.starts_with("% ") || row.starts_with("%%"))) ||
                            (trim(row).starts_with('#') && !starts_with_formula_error(trim(row)));
    if (!is_blank && !is_comment) rows.push_back({line, follows_blank, row});
    follows_blank = is_blank && !rows.empty();
  }
  return rows;
}

std::optional<int> find_lone_hashes(std::string_view text) {
  const std::vector<std::string_view> lines = split(text, '\n');
  const auto found = std::ranges::find_if(lines, [](std::string_view line) {
    return trim(line).starts_with("###") && trim(line).find_first_not_of('#') == std::string_view::npos;
  });
  return found == lines.end() ? std::nullopt : std::optional(static_cast<int>(found - lines.begin() + 1));
}

bool is_empty_row(const TextRow& row) { return row.text.find_first_not_of("\t;|, \"") == std::string_view::npos; }

char find_separator(std::string_view text) {
  const std::vector<TextRow> rows = table_rows(text, ',');
  // The last row is neither a title nor a header. A comma may be a decimal mark, so it comes late.
  for (const TextRow& row : std::views::reverse(rows)) {
    if (is_empty_row(row)) continue;
    for (const char separator : {'\t', ';', '|', ',', ' '}) {
      if (contains(trim(row.text), {&separator, 1}) && !attempt([&] { split_cells(row, separator); })) return separator;
    }
    return row.text.ends_with('\t') || contains(trim(rows.front().text), "\t") ? '\t' : ',';
  }
  return ',';
}

Cells split_cells(const TextRow& row, char separator) {
  Cells cells;
  csv_parser parser{};
  csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
  const Handle<csv_parser*> owner(&parser, csv_free);
  csv_set_delim(&parser, separator);
  csv_set_blk_size(&parser, row.text.size() + 1);
  const auto take = [](void* text, size_t length, void* list) {
    static_cast<Cells*>(list)->emplace_back(trim({static_cast<const char*>(text), length}));
  };
  if (csv_parse(&parser, row.text.data(), row.text.size(), take, nullptr, &cells) != row.text.size() ||
      csv_fini(&parser, take, nullptr, &cells) != 0) {
    reject({"", row.line}, "a quotation mark is not closed, or stands inside a cell");
  }
  if (separator == ' ') std::erase(cells, "");
  if (cells.empty()) cells.emplace_back();
  return cells;
}

int64_t width_of(const Cells& cells) {
  return cells.rend() - std::find_if_not(cells.rbegin(), cells.rend(), std::mem_fn(&std::string::empty));
}

template <class Number>
std::optional<Number> parse_cell(std::string_view cell, char decimal_mark) {
  if (is_in_any_case(cell, "true")) return 1;
  if (is_in_any_case(cell, "false")) return 0;
  std::string text = replace_all(std::string(cell.substr(cell.starts_with('+') ? 1 : 0)), "\u2212", "-");
  if (decimal_mark == ',') {
    if (contains(text, ".")) return std::nullopt;
    std::ranges::replace(text, ',', '.');
  }
  Number value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

template std::optional<double> parse_cell(std::string_view, char);
template std::optional<long double> parse_cell(std::string_view, char);

bool is_label(std::string_view cell) {
  const auto* first = std::ranges::find_if(cell, [](unsigned char c) { return std::isalnum(c) != 0 || c > 127; });
  const bool starts_as_number = first != cell.end() && *first >= '0' && *first <= '9';
  return !starts_as_number && !marks_missing_value(cell) && !parse_cell(cell, '.');
}

bool may_group_thousands(std::string_view cell) {
  if (cell.starts_with('-') || cell.starts_with('+')) cell.remove_prefix(1);
  const size_t comma = cell.find(',');
  return comma >= 1 && comma <= 3 && cell.size() == comma + 4 && cell[0] != '0' &&
         cell.find_first_not_of("0123456789", comma + 1) == std::string_view::npos;
}

}  // namespace kiln
