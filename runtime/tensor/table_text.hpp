// The lines, cells and numbers of a table in text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

struct TextRow {
  int line;
  bool follows_blank;  ///< a blank line lies between it and the row before
  std::string_view text;
};

using Cells = std::vector<std::string>;

/// The lines that are neither blank nor comments. If spaces separate cells, a line of them is a row of empty cells.
std::vector<TextRow> table_rows(std::string_view text, char separator);

/// The first line that has only hashes, as a spreadsheet shows a number that is too wide.
std::optional<int> find_lone_hashes(std::string_view text);

/// Whether it has only separators and quotation marks.
bool is_empty_row(const TextRow& row);

/// A space stands for any run of blanks.
char find_separator(std::string_view text);
Cells split_cells(const TextRow& row, char separator);

/// Without the empty cells at the end, with which spreadsheets pad a row.
int64_t width_of(const Cells& cells);

/// True and False are 1 and 0. `Number` is double, or long double, which holds every 64-bit integer.
template <class Number = double>
std::optional<Number> parse_cell(std::string_view cell, char decimal_mark);

/// Whether it can head a column or a row. A number cannot, even a faulty one, and nor can a mark for a missing value.
bool is_label(std::string_view cell);

/// "1,234" is either about one or over a thousand.
bool may_group_thousands(std::string_view cell);

}  // namespace kiln
