// Tables as pandas, NumPy, R and spreadsheets write them: each gives its values, or a message that names the cause.
#include "support/sandbox.hpp"
#include "tensor/convert.hpp"
#include "tensor/tensor_file.hpp"

namespace kiln::test {
namespace {

using Extents = decltype(WantedTensor::extents);
constexpr std::nullopt_t any_extent = std::nullopt;

TensorFile table_from(std::string_view text, const Extents& extents = {any_extent, any_extent}) {
  const Sandbox box;
  box.write("t", text);
  return read_tensor_file(box.path("t"), {"x", extents}, {});
}

/// "[2, 2] 1 2 3 4", or the error with its line.
std::string table_of(std::string_view text, const Extents& extents = {any_extent, any_extent}) {
  std::string shown;
  const auto error = attempt([&] {
    const Array array = table_from(text, extents).array;
    shown = to_string(array.shape);
    for (int64_t at = 0; at < array.count(); ++at) shown += kiln::format(" {:.20g}", exact_at(array, at));
  });
  return error ? kiln::format("{}: {}", error->where.line, error->what()) : shown;
}

std::string column_of(std::string_view text) { return table_of(text, {any_extent}); }

TEST_CASE("a table gives the same matrix however it was saved") {
  for (const char* text : {"1,2.5\n-3,4e0", "1\t2.5\r\n-3\t4\r\n", "\xef\xbb\xbfx,y\n1,2.5\n\n-3,4\n\n",
                           "# made by savetxt\n 1.0  2.5\n-3.0  4.0\n", "Results;\n;\na;b\n1;2,5\n-3;4\n",
                           "\"1\",\"2.5\",\n\"\u22123\",\"+4\",\n", "Results\n1|2.5\n-3|4\n",
                           // pandas: to_csv with and without names, index_label=False, and to_string
                           ",a,b\n7,1,2.5\n3,-3,4\n", ",0,1\n0,1,2.5\n1,-3,4\n", "a,b\n0,1,2.5\n1,-3,4\n",
                           "   a    b\n0  1  2.5\n1 -3  4.0\n", ",2020,2021\n0,1,2.5\n1,-3,4\n",
                           " 0 1\n0 1 2.5\n1 -3 4\n", "% by MATLAB\n1 2.5\n-3 4\n",
                           // R: numbers as names, and decimal commas between spaces
                           "\"2020\",\"2021\"\n1,2.5\n-3,4\n", "\"\",\"7\",\"8\"\n\"1\",1,2.5\n\"2\",-3,4\n",
                           "\"1\" \"2\"\n\"1\" 1 2.5\n\"2\" -3 4\n", "\"a\" \"b\"\n\"1\" 1 2,5\n\"2\" -3 4,0\n",
                           // R: write.csv2, and write.table with numbered and named rows
                           "\"\";\"a\";\"b\"\n\"1\";1;2,5\n\"2\";-3;4\n", "\"a\" \"b\"\n\"7\" 1 2.5\n\"3\" -3 4\n",
                           "a\tb\nfirst\t1\t2.5\nsecond\t-3\t4\n"}) {
    CHECK_MESSAGE(table_of(text) == "[2, 2] 1 2.5 -3 4", std::string(text));
  }
  CHECK(column_of("x\r\r\n1\r\r\n2\r\r\n") == "[2] 1 2");
  CHECK(column_of("100,200\n") == "[2] 100 200");
  CHECK(table_of("1,2\n3,4\n", Extents(3)) == "[1, 2, 2] 1 2 3 4");
  CHECK(table_of("True,False\nFALSE,true\n") == "[2, 2] 1 0 0 1");
  CHECK(column_of("1\nNaN\n-Inf\n") == "[3] 1 nan -inf");
}

TEST_CASE("a missing value in a table is refused with its line") {
  for (const std::string mark :
       {"NA", "null", "None", "-", "#DIV/0!", "#N/A", "#WERT!", "#\u041d/\u0414", "1.5x", "1e999", "5%"}) {
    const std::string cause = kiln::format("column 1 is '{}', and a number is needed", mark);
    CHECK(column_of(mark + "\n1.5\n2.5\n") == "1: " + cause);
    CHECK(column_of("v\n" + mark + "\n1.5\n") == "2: " + cause);
    CHECK(column_of("v\n1.5\n" + mark + "\n") == "3: " + cause);
  }
  for (const char* text : {"v\n1.5\n\"\"\n2.5\n", "v\n1.5\n\"\"\n", "a,b\n1,2\n,\n4,5\n", "a,b\n1,2\n,\n",
                           "a\tb\n1\t2\n\t\n4\t5\n", "Title\na,b\n,\n4,5\n"}) {
    CHECK_MESSAGE(table_of(text) == "3: this row is empty; fill it in or remove it", std::string(text));
  }
  CHECK_HAS(table_of("a,b\n1,2\n#####,3\n5,6\n"), "3: column 1 is '#####'");
  CHECK_HAS(join(table_from("v\n1.5\n#####\n5\n").warnings), "line 3 was left out as a comment");
  CHECK(table_of("#####\n### made by me\n1,2\n") == "[1, 2] 1 2");
  CHECK(table_of(",a\nup,1\n% down,2\n") == "[2, 1] 1 2");
  CHECK_HAS(table_of(",5\n3,4\n6,7\n"), "1: column 1 is empty");
  CHECK_HAS(table_of("0,1\n1,3,4\n2,5,6\n"), "2: this row has 3 values");
  CHECK_HAS(table_of("Run 3\n1.5 2\n"), "if this line is a title");
  CHECK_HAS(table_of("gene,a\np53,1\n"), "if the column names the rows");
  CHECK_HAS(join(table_from(",Unnamed: 0,a\n0,0,1.5\n1,1,2.5\n").warnings), "'Unnamed: 0' was read as data");
  CHECK_HAS(column_of("1.5\n\n2.5\n"), "2: this line is blank");
  CHECK_HAS(column_of("v\n\n2.5\n"), "2: this line is blank");
  CHECK_HAS(join(table_from("v\n1.5\n2.5\n\n").warnings), "may be a missing value");
  CHECK(table_from("v\n1.5\n2.5\n\n", {2}).warnings.empty());
  CHECK_HAS(column_of("v\nabout 1.5\n2.5\n"), "2: 'about 1.5' may be a heading or a faulty value");
  CHECK(column_of("Title\n\nv\n2.5\n") == "[1] 2.5");
  CHECK_HAS(join(table_from("a,b\nlost,lost\n1,2\n").warnings), "line 2 was left out");
  CHECK_HAS(table_of("a b\n1 2\n \n4 5\n"), "3: this row is empty");
  CHECK_HAS(table_of("1,2,3\n4,,6\n"), "2: column 2 is empty");
  CHECK_HAS(table_of("a\tb\n1\t2\n3\t\n"), "3: column 2 is empty");
  CHECK_HAS(table_of("a,b\n,0\n1,2\n"), "2: column 1 is empty");
  CHECK_HAS(table_of("a,b,c\n1,2,\n4,5,\n"), "2: column 3 is empty");
  CHECK_HAS(table_of("NA,NA\n1,2\n"), "1: column 1 is 'NA'");
  CHECK_HAS(table_of(",a\n0,\n1,2\n"), "2: column 2 is empty");
}

TEST_CASE("a table's header and rows agree in width") {
  CHECK(table_of("1,2\n3\n4,5") == "2: this row has 1 value, and line 1 has 2");
  CHECK_HAS(table_of("a,b\n5,2,3\n4,5,6\n"), "1: line 1 has 2 headings, and line 2 has 3 values");
  CHECK_HAS(table_of("a,b,c\n1,2\n4,5\n"), "1: line 1 has 3 headings, and line 2 has 2 values");
  CHECK_HAS(table_of(",,a\n0,0,1.5\n0,1,2.5\n"), "1: columns 1 and 2 have no heading");
  CHECK_HAS(join(table_from("My results\n5 2 3\n4 5 6\n").warnings), "taken for a title");
  CHECK_HAS(table_of(""), "no rows of numbers");
  CHECK_HAS(table_of("a,b\n"), "no rows of numbers");
}

TEST_CASE("the shape settles a table that has two readings, or else the doubt is stated") {
  const char* decimals = "wert\n1,5\n2,25\n3,75\n";
  CHECK(column_of(decimals) == "[3] 1.5 2.25 3.75");
  CHECK(table_of(decimals, {any_extent, 2}) == "[3, 2] 1 5 2 25 3 75");
  CHECK_HAS(table_of(decimals), "2: '1,5' may be one number or two");
  CHECK(column_of("4,5\n2\n-3,25\n") == "[3] 4.5 2 -3.25");
  CHECK_HAS(column_of("0,5\n1,7\n"), "1: '0,5' may be one number or two");

  const char* thousands = "1,234\n12,750\n";
  CHECK_HAS(table_of(thousands), "1: '1,234' may be one number or two");
  CHECK_HAS(column_of(thousands), "1: the comma in '1,234' may mark decimals or thousands");
  CHECK_HAS(table_of("1,234;5\n6;7"), "1: the comma in '1,234' may mark decimals or thousands");
  CHECK(table_of(thousands, {any_extent, 2}) == "[2, 2] 1 234 12 750");
  CHECK(table_of("a,b\n1,234\n12,750\n") == "[2, 2] 1 234 12 750");

  const char* series = "0\n1.5\n2.5\n";
  CHECK(column_of(series) == "[3] 0 1.5 2.5");
  CHECK_HAS(join(table_from(series).notes), "the first row, 0, was read as data");
  CHECK(table_of(series, {2}) == "[2] 1.5 2.5");
  CHECK(table_from(series, {3}).notes.empty());

  const char* numbered = "0,1.5\n1,2.5\n";
  CHECK(table_of(numbered) == "[2, 2] 0 1.5 1 2.5");
  CHECK_HAS(join(table_from(numbered).warnings), "the first column counts the rows");
  CHECK(column_of(numbered) == "[2] 1.5 2.5");
  CHECK(table_from(numbered, {any_extent, 2}).warnings.empty());
  CHECK_HAS(table_of("x\n1 1.5\n2 2.5\n"), "1: line 1 has 1 heading");
  CHECK(column_of("x\n1 1.5\n2 2.5\n") == "[2] 1.5 2.5");

  CHECK(table_of("a;b\n5;2\n3;4\n;\n;\n", {2, any_extent}) == "[2, 2] 5 2 3 4");
}

TEST_CASE("a table's shape is settled by the spec's extents and by -D") {
  const Sandbox box;
  box.write("x.csv", "1,234\n12,750\n");
  const auto run = [&](const char* dim, const char* extent, const std::string& flags = "") {
    return box.run_spec(kiln::format(R"(
dims: {{R: 1, C: {0}}}
inputs: {{x: [R, {1}]}}
outputs: {{y: [R, {1}]}}
variants: {{v: {{steps: [{{copy: {{from: x, to: y}}}}]}}}})",
                                     dim, extent),
                        "--input x=x.csv" + flags);
  };
  CHECK_HAS(run("2", "C").verdict(), "x.csv:1: '1,234' may be");
  CHECK(run("2", "2")["dims/R"] == "2");
  CHECK(run("{fixed: 2}", "C")["dims/R"] == "2");
  CHECK(run("5", "C", " -D C=2")["dims/R"] == "2");
}

TEST_CASE("a table's 64-bit integers are exact") {
  CHECK(column_of("18446744073709551615\n+9007199254740993\n1\n") == "[3] 18446744073709551615 9007199254740993 1");
  CHECK(column_of("-9223372036854775807\n9007199254740993.0\n-0\n") == "[3] -9223372036854775807 9007199254740993 0");
}

}  // namespace
}  // namespace kiln::test
