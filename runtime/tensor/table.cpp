// Which cells of a table in text are the tensor's. Where there are two readings, the tensor's shape may rule one out.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tensor/convert.hpp"
#include "tensor/formats.hpp"
#include "tensor/table_text.hpp"

namespace kiln {
namespace {

Shape fit_rank(Shape shape, size_t rank) {
  while (shape.size() > rank && std::ranges::count(shape, 1) > 0) shape.erase(std::ranges::find(shape, 1));
  if (shape.size() < rank) shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

/// pandas heads columns that have no names with 0, 1, 2 and so on.
bool numbers_columns(std::span<const std::string> cells) {
  int64_t next = 0;
  return !cells.empty() && std::ranges::all_of(cells, [&](auto& cell) { return cell == std::to_string(next++); });
}

class TableReader {
 public:
  TableReader(std::string_view text, const WantedTensor& wanted)
      : wanted_(wanted), separator_(find_separator(text)), rows_(table_rows(text, separator_)) {
    take_header();
    if (is_column_with_commas()) separator_ = '\0';
    const Cells first = cells_of(rows_[0]);
    width_ = std::max({int64_t{1}, width_of(first), std::min(width_of(header_), std::ssize(first))});
    if (header_.empty() && std::ssize(first) > width_) note("the empty cells at the end of each row were left out");
    if (header_.empty() && height() > 1 && numbers_columns(first)) take_numbered_header();
    find_index();
    drop_empty_end();
    choose_decimal_mark();
    const bool has_blank_end = text.ends_with("\n\n") || (header_.empty() && text.starts_with('\n'));
    if (width_ == 1 && has_blank_end && fits(height() + 1, 1)) {
      warnings_.emplace_back("a blank line at the start or end of the column was left out, but may be a missing value");
    }
    if (const auto line = width_ == 1 ? find_lone_hashes(text) : std::nullopt)
      warnings_.push_back(kiln::format("line {} was left out as a comment, but may be a missing value", *line));
  }

  [[nodiscard]] TensorFile read(const Limits& limits) const {
    const Shape shape = fit_rank({height(), columns()}, wanted_.extents.size());
    check_room(2 * byte_count(DType::f64, shape), limits);
    const Array floats(DType::f64, shape);
    bool may_be_rounded = false;
    for_each_value<double>([&](int64_t at, double value) {
      std::memcpy(floats.data(at), &value, sizeof value);
      may_be_rounded = may_be_rounded || std::abs(value) >= first_inexact_integer;
    });
    return {.array = may_be_rounded ? read_integers(shape).value_or(floats) : floats,
            .is_typed = false,
            .notes = notes_,
            .warnings = warnings_};
  }

 private:
  [[nodiscard]] Cells cells_of(const TextRow& row) const { return split_cells(row, separator_); }
  [[nodiscard]] int64_t height() const { return std::ssize(rows_); }
  [[nodiscard]] int64_t columns() const { return width_ - int64_t{has_index_}; }
  void note(std::string text) { notes_.push_back(std::move(text)); }

  /// Whether the tensor could be a table of this size.
  [[nodiscard]] bool fits(int64_t rows, int64_t columns) const {
    return std::ranges::equal(fit_rank({rows, columns}, wanted_.extents.size()), wanted_.extents,
                              [](int64_t extent, auto wanted) { return extent == wanted.value_or(extent); });
  }

  /// Whether a row's numbers name the columns, as years may. R quotes them, and pandas puts them over an index from 0.
  [[nodiscard]] bool heads_columns(std::span<const TextRow> rows, const Cells& cells) const {
    if (cells[0].empty() && numbers_columns(std::span(cells).subspan(1))) return true;
    Cells below;
    if (rows.size() < 2 || attempt([&] { below = cells_of(rows[1]); })) return false;
    const auto quotes = [](const TextRow& row) { return std::ranges::count(row.text, '"'); };
    const bool is_quoted = quotes(rows[0]) == 2 * std::ssize(cells) && quotes(rows[1]) < 2 * std::ssize(below) &&
                           !contains(join(cells, " "), ",");
    const bool is_over_index = cells[0].empty() || (cells.size() + 1 == below.size() && numbers_columns(cells));
    return std::ranges::none_of(cells, is_label) && width_of(cells) > 0 &&
           (is_quoted || (is_over_index && counts_from(rows.subspan(1), 0)));
  }

  /// The header is the last row with a label before the first with a number. Those above it are titles.
  void take_header() {
    const auto is_number = [](const std::string& cell) { return parse_cell(cell, '.') || parse_cell(cell, ','); };
    auto body = rows_.begin();
    bool is_second_header = false;
    for (auto row = rows_.begin(); row != rows_.end(); ++row) {
      // A title need not be well-formed.
      Cells cells{std::string(row->text)};
      attempt([&] { cells = cells_of(*row); });
      const bool has_number = std::ranges::any_of(cells, is_number);
      if (has_number && (width_of(header_) > 1 || !heads_columns({row, rows_.end()}, cells))) break;
      if (!has_number && std::ranges::none_of(cells, is_label)) continue;
      is_second_header = !header_.empty() && row->line == header_line_ + 1 && width_of(cells) == width_of(header_);
      header_ = cells;
      header_line_ = row->line;
      body = row + 1;
    }
    if (body == rows_.end()) reject({"", header_line_}, "the file has no rows of numbers");
    if (is_second_header && width_of(cells_of(*body)) == width_of(header_)) {
      const std::string doubt = kiln::format("'{}' may be a heading or a faulty value", header_[0].substr(0, 40));
      if (width_of(header_) == 1) reject({"", header_line_}, "{}; correct it, or start a title with '#'", doubt);
      warnings_.push_back(kiln::format("line {} was left out, though {}", header_line_, doubt));
    }
    if (!header_.empty()) note(kiln::format("the numbers start on line {}, after a header", body->line));
    rows_.erase(rows_.begin(), body);
  }

  /// Lines such as "1,5" are either two columns of integers, or one column with commas in its numbers.
  [[nodiscard]] bool is_column_with_commas() const {
    const auto is_number = [](auto& row) { return parse_cell(trim(row.text), ',') && !trim(row.text).ends_with(','); };
    const auto with_comma = std::ranges::find_if(rows_, [](auto& row) { return contains(row.text, ","); });
    if (separator_ != ',' || width_of(header_) > 1 || with_comma == rows_.end() || !fits(height(), 1) ||
        !std::ranges::all_of(rows_, is_number)) {
      return false;
    }
    // The first of two columns may be an index.
    if (!fits(height(), 2) && !(header_.empty() && counts_from(rows_, 0))) return true;
    const auto is_grouped = [](auto& row) { return may_group_thousands(trim(row.text)); };
    if (header_.empty() && fits(height(), 2) && (height() == 1 || !std::ranges::all_of(rows_, is_grouped)))
      return false;
    reject({"", with_comma->line}, "'{}' may be one number or two; write a point, or give each column a heading",
           trim(with_comma->text).substr(0, 40));
  }

  void take_numbered_header() {
    if (!fits(height() - 1, width_)) return;
    if (fits(height(), width_)) {
      return note(kiln::format("the first row, {}, was read as data; remove it if it is a header",
                               width_ > 3 ? "0, 1, 2 and so on" : join(cells_of(rows_[0]))));
    }
    note(kiln::format("line {} numbers the columns, and was left out to suit the shape", rows_[0].line));
    rows_.erase(rows_.begin());
  }

  [[nodiscard]] bool counts_from(std::span<const TextRow> rows, int64_t next) const {
    return rows.size() > 1 &&
           std::ranges::all_of(rows, [&](auto& row) { return cells_of(row)[0] == std::to_string(next++); });
  }

  /// R quotes the names of rows, and not the numbers after them.
  [[nodiscard]] bool names_rows() const {
    const std::string_view text = trim(rows_[0].text);
    const std::string cell = cells_of(rows_[0])[0];
    return is_label(cell) || (text.starts_with('"') && !text.ends_with('"') && parse_integer(cell));
  }

  /// pandas and R write an index before each row. Its heading is empty, or the header is one short.
  void find_index() {
    const int64_t headings = width_of(header_);
    const bool is_short = headings > 0 && headings == width_ - 1;
    const bool is_counted = width_ > 1 && (counts_from(rows_, 0) || counts_from(rows_, 1));
    const bool fits_whole = fits(height(), width_);
    const bool fits_rest = fits(height(), width_ - 1);
    if (headings == width_ && header_[0].empty()) {
      if (header_[1].empty())
        reject({"", header_line_}, "columns 1 and 2 have no heading, and only one can be an index");
      has_index_ = true;
      if (header_[1] == "Unnamed: 0")
        warnings_.emplace_back("'Unnamed: 0' was read as data; remove it if it is an index");
    } else if (is_short && (names_rows() || (is_counted && fits_rest && (headings > 1 || !fits_whole)))) {
      has_index_ = true;
    } else {
      if (headings > 0 && headings != width_) take_header_for_title(is_short && is_counted && fits_rest);
      has_index_ = is_counted && fits_rest && !fits_whole;
      if (is_counted && fits_rest && fits_whole) {
        warnings_.emplace_back("the first column counts the rows, and was read as data; remove it if it is an index");
      }
    }
    if (has_index_) note("the first column was left out as an index");
  }

  /// A title is one cell, or words where spaces separate the cells.
  void take_header_for_title(bool may_be_header) {
    const std::string widths =
        kiln::format("line {} has {}, and line {} has {}", header_line_, count_of(width_of(header_), "heading"),
                     rows_[0].line, count_of(width_, "value"));
    if (may_be_header || (width_of(header_) > 1 && separator_ != ' ')) {
      reject({"", header_line_}, "{}; give each column a heading, or start a title with '#'", widths);
    }
    warnings_.push_back(widths + ", so the first was taken for a title");
  }

  /// A spreadsheet may end in empty rows, but pandas writes a row of missing values in the same way.
  void drop_empty_end() {
    const int64_t filled = rows_.rend() - std::find_if_not(rows_.rbegin(), rows_.rend(), is_empty_row);
    if (filled == 0 || filled == height() || fits(height(), columns()) || !fits(filled, columns())) return;
    note(kiln::format("the empty rows from line {} were left out to suit the shape", rows_[filled].line));
    rows_.resize(filled);
  }

  void choose_decimal_mark() {
    std::optional<std::pair<int, std::string>> doubt;
    for (const TextRow& row : rows_) {
      if (!contains(row.text, separator_ == ',' ? "\"" : ",")) continue;
      for (const std::string& cell : values_of(row)) {
        if (!contains(cell, ",") || !parse_cell(cell, ',')) continue;
        if (!may_group_thousands(cell)) {
          decimal_mark_ = ',';
          return note("commas in the cells were read as decimal marks");
        }
        if (!doubt) doubt = {row.line, cell};
      }
    }
    if (doubt) {
      reject({"", doubt->first}, "the comma in '{}' may mark decimals or thousands; write a point, or nothing",
             doubt->second);
    }
  }

  /// A row's cells, without its index and its padding.
  [[nodiscard]] Cells values_of(const TextRow& row) const {
    if (row.follows_blank && width_ == 1) {
      reject({"", row.line - 1}, "this line is blank, which in a single column may be a missing value");
    }
    if (is_empty_row(row)) reject({"", row.line}, "this row is empty; fill it in or remove it");
    Cells cells = cells_of(row);
    if (std::ssize(cells) < width_ || width_of(cells) > width_) {
      reject({"", row.line}, "this row has {}, and line {} has {}", count_of(width_of(cells), "value"), rows_[0].line,
             width_);
    }
    cells.resize(width_);
    if (has_index_) cells.erase(cells.begin());
    return cells;
  }

  template <class Number>
  void for_each_value(const std::function<void(int64_t, Number)>& take) const {
    int64_t at = 0;
    for (const TextRow& row : rows_) {
      for (const std::string& cell : values_of(row)) {
        const std::optional<Number> value = parse_cell<Number>(cell, decimal_mark_);
        if (!value) {
          reject({"", row.line}, "column {} is {}, and a number is needed{}", at % columns() + 1 + int{has_index_},
                 cell.empty() ? "empty" : kiln::format("'{}'", cell.substr(0, 40)),
                 at > 0 || has_index_ || !is_label(cell) ? ""
                 : header_.empty()                       ? "; if this line is a title, start it with '#'"
                                                         : "; if the column names the rows, leave its heading empty");
        }
        take(at++, *value);
      }
    }
  }

  /// As i64 or u64, if either holds every value.
  [[nodiscard]] std::optional<Array> read_integers(const Shape& shape) const {
    Array integers(DType::i64, shape);
    bool fits_signed = true;
    bool fits_unsigned = true;
    for_each_value<long double>([&](int64_t at, long double value) {
      const bool is_whole = value == std::floor(value);
      fits_signed = fits_signed && is_whole && value >= INT64_MIN && value <= INT64_MAX;
      fits_unsigned = fits_unsigned && is_whole && value >= 0 && value <= UINT64_MAX;
      if (!fits_signed && !fits_unsigned) return;
      const auto bits = fits_signed ? static_cast<uint64_t>(static_cast<int64_t>(value)) : static_cast<uint64_t>(value);
      std::memcpy(integers.data(at), &bits, sizeof bits);
    });
    if (!fits_signed) integers.dtype = DType::u64;
    return fits_signed || fits_unsigned ? std::optional(integers) : std::nullopt;
  }

  const WantedTensor& wanted_;
  char separator_;  // '\0' if each line is one cell
  std::vector<TextRow> rows_;
  char decimal_mark_ = '.';
  Cells header_;
  int header_line_ = 0;
  int64_t width_ = 0;  // with the index
  bool has_index_ = false;
  std::vector<std::string> notes_;
  std::vector<std::string> warnings_;
};

}  // namespace

TensorFile read_table(const InputFile& file, const WantedTensor& wanted, const Limits& limits) {
  // The text twice over, and an entry for each line or cell, which may be two bytes long.
  check_room(32 * file.size(), limits);
  // On Windows, Python's csv module ends lines so unless it is told not to.
  const std::string text = decode_text(replace_all(file.read(0, file.size()), "\r\r\n", "\n"));
  if (text.find('\0') != std::string::npos) reject({}, "this is not a .npy, .npz, safetensors, CSV or TSV file");
  return TableReader(text, wanted).read(limits);
}

}  // namespace kiln
