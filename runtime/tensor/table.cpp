// Rows of numbers in text, as spreadsheets, pandas and numpy.savetxt write them.
#include <csv.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tensor/formats.hpp"

namespace kiln {
namespace {

using Cells = std::vector<std::string>;

struct TextRow {
  int line;
  std::string_view text;
};

/// A space stands for any run of blanks.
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
  // Spreadsheets pad rows with separators.
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

std::optional<double> parse_number(std::string_view cell, char decimal_mark) {
  std::string text = replace_all(std::string(cell.substr(cell.starts_with('+') ? 1 : 0)), "\u2212", "-");
  if (decimal_mark == ',') {
    if (contains(text, ".")) return std::nullopt;
    std::ranges::replace(text, ',', '.');
  }
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

bool is_label(const std::string& cell) { return !parse_number(cell, '.') && !parse_number(cell, ','); }

/// A spreadsheet's errors start with '#' too, and their rows must not vanish.
bool is_comment(std::string_view row) {
  constexpr std::string_view errors = "#N/A #DIV/0! #VALUE! #REF! #NAME? #NUM! #NULL! #SPILL! #CALC! #ERROR!";
  return row.starts_with('#') &&
         std::ranges::none_of(split(errors, ' '), [&](auto error) { return row.starts_with(error); });
}

/// "1,234" is either about one or over a thousand.
bool may_group_thousands(std::string_view cell) {
  if (cell.starts_with('-')) cell.remove_prefix(1);
  const size_t comma = cell.find(',');
  return comma >= 1 && comma <= 3 && cell.size() == comma + 4 && cell[0] != '0' &&
         parse_integer(cell.substr(comma + 1));
}

class TableReader {
 public:
  TableReader(std::string_view text, std::vector<std::string>& notes) : notes_(notes) {
    int line = 0;
    for (const std::string_view row : split(text, '\n')) {
      ++line;
      const bool is_blank = row.find_first_not_of(" \t,;|\"\x1a") == std::string_view::npos;
      if (!is_blank && !is_comment(trim(row))) rows_.push_back({line, row});
    }
    if (rows_.empty()) reject({}, "the file has no rows of numbers");
    choose_separator();
    skip_heading();
    choose_decimal_mark();
  }

  Array read(const Limits& limits) {
    const auto width = std::ssize(cells_of(rows_[0]));
    const Shape shape{std::ssize(rows_), width};
    check_room(2 * byte_count(DType::f64, shape), limits);
    Array floats(DType::f64, shape);
    Array integers(DType::i64, shape);
    bool all_whole = true;
    int64_t at = 0;
    for (const TextRow& row : rows_) {
      const Cells cells = cells_of(row);
      if (std::ssize(cells) != width) {
        reject({"", row.line}, "this row has {}, and line {} has {}", count_of(std::ssize(cells), "value"),
               rows_[0].line, width);
      }
      for (const std::string& cell : cells) {
        const std::optional<double> value = parse_number(cell, decimal_mark_);
        if (!value) {
          reject({"", row.line}, "column {} is {}, and a number is needed", at % width + 1 + int{has_index_},
                 cell.empty() ? "empty" : kiln::format("'{}'", cell.substr(0, 40)));
        }
        const std::optional<int64_t> whole = cell == "-0" ? std::nullopt : parse_integer(cell);
        all_whole = all_whole && whole;
        if (whole) std::memcpy(integers.data(at), &*whole, sizeof *whole);
        std::memcpy(floats.data(at++), &*value, sizeof *value);
      }
    }
    return all_whole ? integers : floats;
  }

 private:
  [[nodiscard]] Cells cells_of(const TextRow& row) const {
    Cells cells = split_cells(row, separator_);
    if (has_index_ && !cells.empty()) cells.erase(cells.begin());
    return cells;
  }

  /// From the last row, which is neither a title nor a header. A comma may be a decimal mark, so it comes late.
  void choose_separator() {
    constexpr std::string_view separators = "\t;|, ";
    const auto* found =
        std::ranges::find_if(separators, [&](char c) { return contains(trim(rows_.back().text), {&c, 1}); });
    separator_ = found != separators.end() ? *found : ',';
  }

  /// Leading rows with no number in them are titles and headers.
  void skip_heading() {
    size_t first = 0;
    for (; first < rows_.size(); ++first) {
      Cells cells;
      // A title need not be well-formed.
      if (attempt([&] { cells = split_cells(rows_[first], separator_); }) && first + 1 < rows_.size()) continue;
      // pandas leaves the index column's heading empty, and numbers the others if they have no names.
      const bool numbers_columns = is_numbering(cells, 1) && cells[0].empty();
      if (!numbers_columns && !std::ranges::all_of(cells, is_label)) break;
      has_index_ = cells.size() > 1 && cells[0].empty();
    }
    if (first == rows_.size()) reject({"", rows_.back().line}, "the file has no rows of numbers");
    if (first > 0) {
      notes_.push_back(kiln::format("the numbers start on line {}, after a header", rows_[first].line));
    } else if (const Cells cells = cells_of(rows_[0]); cells.size() > 2 && rows_.size() > 1 && is_numbering(cells, 0)) {
      notes_.emplace_back("the first row is 0, 1, 2 and so on, and was read as data; remove it if it is a header");
    }
    rows_.erase(rows_.begin(), rows_.begin() + static_cast<int64_t>(first));
    if (has_index_) notes_.emplace_back("the first column has no heading, so it was left out as an index");
  }

  static bool is_numbering(const Cells& cells, size_t from) {
    for (size_t i = from; i < cells.size(); ++i) {
      if (cells[i] != std::to_string(i - from)) return false;
    }
    return cells.size() > from;
  }

  void choose_decimal_mark() {
    std::optional<std::pair<int, std::string>> doubt;
    for (const TextRow& row : rows_) {
      if (!contains(row.text, separator_ == ',' ? "\"" : ",")) continue;
      for (const std::string& cell : cells_of(row)) {
        if (!contains(cell, ",") || !parse_number(cell, ',')) continue;
        if (!may_group_thousands(cell)) {
          decimal_mark_ = ',';
          notes_.emplace_back("commas in the cells were read as decimal marks");
          return;
        }
        if (!doubt) doubt = {row.line, cell};
      }
    }
    if (doubt)
      reject({"", doubt->first}, "the comma in '{}' may mark decimals or thousands; write a point, or nothing",
             doubt->second);
  }

  std::vector<std::string>& notes_;
  std::vector<TextRow> rows_;
  char separator_ = ',';
  char decimal_mark_ = '.';
  bool has_index_ = false;
};

}  // namespace

Array read_table(const InputFile& file, const Limits& limits, std::vector<std::string>& notes) {
  // The text twice over, and an entry for each line or cell, which may be two bytes long.
  check_room(32 * file.size(), limits);
  const std::string text = decode_text(file.read(0, file.size()));
  if (text.find('\0') != std::string::npos) reject({}, "this is not a .npy, .npz, safetensors, CSV or TSV file");
  return TableReader(text, notes).read(limits);
}

}  // namespace kiln
