#include "compile/options.hpp"
#include "compile/sanitizer_log.hpp"
#include "os/files.hpp"
#include "source/device_source.hpp"
#include "source/includes.hpp"
#include "source/signature.hpp"
#include "support/checks.hpp"

namespace kiln::test {
namespace {

TEST_CASE("includes are found however they are spelt") {
  const auto found = find_includes(
      "#include \"a.h\"\n  #  include<b/c.cuh> // d.h\n/* x */ #include /* y */ \"e\"\n#include \\\n \"f.h\"\n"
      "// #include \"no.h\"\n#define NAME \"g.cuh\"\n#if __has_include(<h.h>)\n#include STR(i.inc)\n");
  CHECK(join(names_of(found), " ") == "a.h b/c.cuh e f.h g.cuh h.h i.inc");
}

TEST_CASE("nvcc's flags mean the same however they are spelt and cut into items") {
  const auto read = [](std::vector<std::string> items) {
    return join(nvrtc_options({.options = std::move(items)}), "|");
  };
  CHECK(read({"-DA=1 -DB -O3 -lineinfo"}) == "-DA=1|-DB|-lineinfo");
  CHECK(read({"-D", "A=1", "-D B", "--define-macro C=2", "--define-macro=D=3"}) == "-DA=1|-DB|-DC=2|-DD=3");
  CHECK(read({"-U A", "--undefine-macro=B", "-UC"}) == "-UA|-UB|-UC");
  CHECK(read({"-DA=unsigned  int", "-DF(a, c)=a -c", "-w -DB=b - 1 --fmad false"}) ==
        "-DA=unsigned  int|-DF(a, c)=a -c|-w|-DB=b - 1|--fmad=false");
  CHECK(read({"-DF(x)=1 -x", "-DA=b -Length -L/lib"}) == "-DF(x)=1 -x|-DA=b -Length");
  CHECK(read({"-Xptxas -O3,-v", "--ptxas-options=-v,-O1"}) ==
        "-Xptxas=-O3|-Xptxas=-v|--ptxas-options=-v|--ptxas-options=-O1");
  CHECK(read({"-x cu\n-ftz\ttrue --optimize 3\n", "-Xfatbin", "-compress-all"}) == "-ftz=true");
}

TEST_CASE("a macro keeps a subtraction or a string that looks like a flag") {
  const auto read = [](std::vector<std::string> items) {
    const std::vector<SourceFile> files = {{"k.cu", "int Depth; // DB"}, {"k.h", "#define shared Up"}};
    return join(nvrtc_options({.options = std::move(items)}, {}, files), "|");
  };
  for (const char* whole : {"-DA=H -Depth", "-DA=(H -Depth)", "-DA=H -Up*2 -shared", "-DF(Dx)=1 -Dx",
                            R"(-DS="use -O3 now")", R"(-DS="a \" -DB")", "-DS=\"a\tb\""}) {
    CHECK(read({whole}) == whole);
  }
  CHECK(read({"-DA=H -Dim", "-DDim=3"}) == "-DA=H -Dim|-DDim=3");
  CHECK(read({"-DA=H -Depth -DB -O3", R"(-DS="a b" -DC)"}) == R"(-DA=H -Depth|-DB|-DS="a b"|-DC)");
}

TEST_CASE("compute-sanitizer's first fault is placed in the user's file") {
  const auto first_fault = [](const std::string& log) {
    const auto fault = read_sanitizer_log(
        log, [](std::string_view, const Location& place) { return Location{"mine.cu", place.line + 10}; });
    return fault ? to_string(fault->where) + ": " + fault->what() : "clean";
  };
  CHECK(first_fault(read_file(source_path("tests/fixtures/logs/memcheck.txt"))) ==
        "mine.cu:13: Invalid __global__ read of size 4 bytes");
  CHECK_HAS(first_fault(read_file(source_path("tests/fixtures/logs/racecheck.txt"))),
            "mine.cu:12: Error: Race reported");
  CHECK(first_fault("========= COMPUTE-SANITIZER\n========= ERROR SUMMARY: 0 errors\n") == "clean");
}

TEST_CASE("a kernel is given only the names that it uses and does not declare") {
  const auto preamble = [](const std::string& text) {
    const std::vector<SourceFile> files{{"k.cu", text}};
    const std::string given = DeviceSource({files, "k.cu"}, {}).text(false).rest;
    REQUIRE(given.ends_with(text));
    return given.substr(0, given.size() - text.size());
  };
  CHECK(preamble("const int half = 1; // uint32_t M_PI __half").empty());
  CHECK(preamble("__device__ uint32_t x;") == "#ifndef uint32_t\ntypedef unsigned int uint32_t;\n#endif\n");
  CHECK(preamble("typedef unsigned long long uint64_t; __device__ uint64_t x;").empty());
  CHECK(preamble("#define M_PI 3\nconst float x = M_PI;").empty());
  CHECK(preamble("struct __half; using T = __half;") == "#include <cuda_fp16.h>\n");
  CHECK(preamble("using T = __half;") == "#include <cuda_fp16.h>\n");
  CHECK(preamble("namespace cute { struct conditional_t {}; } using T = std::conditional_t<true, int, int>;") ==
        "#include <type_traits>\n");
  CHECK(preamble("static_assert(std::is_same_v<int, int> && cuda::std::tuple_size_v<T>);") ==
        "#include <type_traits>\n");
}

TEST_CASE("signatures say what each parameter can take") {
  const auto parameters = parse_signature("float4 const*, Pair<int, 2>, unsigned long, float (*) [3], void*, float**");
  REQUIRE(parameters.size() == 6);
  const auto takes = [&](size_t i, DType dtype) {
    return parameters[i].number && parameters[i].number->is_element_of(dtype);
  };
  CHECK(parameters[0].spelling == "const float4*");
  CHECK(takes(0, DType::f32));
  CHECK_FALSE(takes(0, DType::i32));
  CHECK_FALSE(parameters[1].number);
  CHECK_FALSE(parameters[2].is_pointer);
  CHECK(takes(3, DType::f32));
  CHECK(parameters[4].points_to_void);
  CHECK_FALSE(takes(5, DType::f32));
}

}  // namespace
}  // namespace kiln::test
