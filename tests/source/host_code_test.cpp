// Preprocessing, and setting host code aside. g++ and nvcc are the oracles.
#include <random>

#include "source/device_source.hpp"
#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

std::string spaced(Tokens tokens) { return join({tokens.begin(), tokens.end()}, " "); }

TEST_CASE("macros and conditions give what g++ makes of them") {
  const std::vector<SourceFile> files{{"k.cu", R"cuda(
#define SELF SELF + OTHER
#define OTHER SELF
#define TWICE(f, x) f(f(x))
#define SQUARE(x) ((x) * (x))
#define CAT(a, b) a ## b
#define JOIN(a, b) CAT(a, b)
#define TEXT(x) #x
#define LOG(format, ...) print(format, ## __VA_ARGS__)
#define NAMED(first, rest...) first(rest)
#define MAYBE(...) f(0 __VA_OPT__(, (__VA_ARGS__)))
#define LATER SQUARE
#define EMPTY
#define COUNT(...) THIRD(__VA_ARGS__, 2, 1, 0)
#define THIRD(a, b, c, ...) c
SELF; TWICE(SQUARE, 2); CAT(x, 1) CAT(, y) CAT(z, ) JOIN(line, __LINE__) JOIN(n, __COUNTER__) JOIN(n, __COUNTER__)
TEXT(a "b\n" + c) LOG("a") LOG("b", 1, (2, 3)) NAMED(g, 1, 2) MAYBE() MAYBE(1, 2) LATER(3) LATER + SQUARE EMPTY (4)
COUNT(a) COUNT(a, b) SQUARE(
#ifdef EMPTY
  5
#else
  6
#endif
)
#if defined(EMPTY) && !defined MISSING && (1 << 3 | 1) == 9 && COUNT(a, b) - 3 < 0 ? 0x10 >= 16L : 0
first
#  if 0
#    if )
#    else
       never
#    endif
#  elif MISSING + 7 % 4 * 2 != 6
     never
#  else
     second
#  endif
#elif 1
never
#endif
#undef SQUARE
SQUARE(1)
#define HEADER "x.h"
#define ITEM(name) one_##name
#include HEADER
#undef ITEM
#define ITEM(name) two_##name
#include "x.h"
#include "once.h"
#include "once.h"
)cuda"},
                                      {"x.h", "ITEM(a) ITEM(b)\n"},
                                      {"once.h", "#pragma once\nonce\n"}};
  const Sandbox box;
  const auto by_gcc = [&](const std::string& name) {
    return spaced(tokenise(box.shell("g++ -x c++ -std=gnu++20 -E -P " + name).output));
  };
  for (const SourceFile& file : files) box.write(file.name, file.text);
  const Preprocessed source({files, "k.cu"});
  CHECK_HAS(by_gcc("k.cu"), "first second SQUARE ( 1 ) one_a one_b two_a two_b once");
  CHECK(spaced(source.tokens()) == by_gcc("k.cu"));
  box.write("again.cu", source.text(source.tokens()));
  CHECK(by_gcc("again.cu") == by_gcc("k.cu"));
}

TEST_CASE("macros and includes that never end are stopped") {
  const auto error_in = [](const std::string& text) {
    const std::vector<SourceFile> files{{"k.cu", text}};
    return error_from([&] { const Preprocessed source({files, "k.cu"}); });
  };
  CHECK_HAS(error_in("#include \"k.cu\"\n"), "includes are nested more than 200 deep");
  std::string nested = "#define F(x) x\n";
  for (int i = 0; i < 300; ++i) nested += "F(";
  CHECK_HAS(error_in(nested + std::string(300, ')')), "macros are nested more than 200 deep");
}

/// Device declarations that give `f@()` a value, and host declarations that are easy to confuse with them.
constexpr auto declaration_mixes = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"template <class T> struct A@ { static constexpr int v = 1; };\n#define SET@(T, n) template <> struct A@<T> { "
     "static constexpr int v = n; };\n"
     "using F@ = float; SET@(F@, $) SET@(int, 3)\n__device__ int f@() { return A@<float>::v; }",
     "std::vector<float> v@(A@<int>::v);"},
    {"#define BOTH@(n) __device__ int f@() { return n; } void host@() { std::cout << n; }\nBOTH@($)",
     "int later@ = (host@(), 1);"},
    {"template <class T> char test@(decltype(&T::size)); template <class T> long test@(...);\n"
     "struct S@ { int size() const { return std::string().size(); } };\n__device__ int f@() { return "
     "sizeof(test@<S@>(0)) + $; }",
     "int test@(const std::string& text) { return text.size(); }"},
    {"struct V@ { int x; V@() = default; __host__ __device__ V@(int y) : x{y} {} V@(const std::vector<int>& y) : "
     "x(y[0]), z{1} {} int z = 2; };\n"
     "__device__ V@ operator+(V@ a, V@ b) { return a.x * b.x + a.z; }\n__device__ int f@() { return (V@($) + V@(3)).x; "
     "}",
     "std::ostream& operator<<(std::ostream& out, V@ v) { return out << v.x; }"},
    {"_Pragma(\"pack(push, 1)\") void before@() {}\nstruct P@ { char c; int i; };\n#pragma pack(pop)\n__device__ int "
     "f@() { return sizeof(P@) * $; }",
     "static_assert(sizeof(P@) == 5); static FILE* log@ = stdout;"},
    {"enum { first@ = $, second@ }; constexpr int limit@ = 9;\ntemplate <int N, bool Small = limit@ < N> __device__ "
     "int g@() { return Small ? 1 : second@; }\n"
     "__device__ int f@() { return g@<4>(); }",
     "template <class T> void g@(std::vector<T>& all) { all.clear(); } template void g@(std::vector<int>&);"},
    {"void count@() { (void)__COUNTER__; }\n__device__ int f@() { return __COUNTER__ * 1000 + __LINE__ + $; }",
     "const std::string name@ = \"a\";"},
    {"#include <cuda_fp16.h>\n#ifdef __CUDA_FP16_TYPES_EXIST__\n__device__ int f@() { return $;\n#else\nint f@() { "
     "return 0;\n#endif\n}",
     "#if 0\nvoid open@() {\n#endif"},
    {"namespace n@ { struct T {}; __device__ int pick(T) { return $; } typedef struct { int (*call)(int); int w[3]; } "
     "U; }\n"
     "template <class T> __device__ int pick@(T t) { return pick(t); }\n__device__ int f@() { return pick@(n@::T{}) + "
     "sizeof(n@::U); }",
     "namespace n@ { using namespace std::literals; int pick(FILE*) try { return 1; } catch (...) { return 2; } }"},
    {"float table@[$]; struct B@ { virtual void show() const { puts(\"\"); } int x; };\n__device__ int f@() { return "
     "sizeof table@ + sizeof(B@); }",
     "struct D@ : B@ { void show() const override; std::string s; }; void D@::show() const { std::cout << s; }"},
    {"template <class T> struct C@ { __device__ static int get(); static int cached; };\ntemplate <class T> __device__ "
     "int C@<T>::get() { return 1; }\n"
     "template <> __device__ int C@<char>::get() { return $; }\n__device__ int f@() { return C@<char>::get(); }",
     "template <class T> int C@<T>::cached = rand();"},
    {"#if defined(__NVCC__) && __GNUC__ >= 4\n#define HD@ __host__ __device__\n#else\n#define HD@\n#endif\nextern "
     "\"C\"HD@ int f@() { return $; }",
     "std::string name@(\"a\");"},
    {"namespace o@ { struct m@ {}; } namespace m@ { template <class T> constexpr int v@ = 1; }\n"
     "template <> constexpr int m@::v@<int> = $; using namespace m@;\n__device__ int f@() { return v@<int>; }",
     "auto later@ = [] { return std::string(); };"},
    {"__host__ constexpr int square@(int x) { return x * x; } const int side@($), area@(square@(side@));\n__device__ "
     "int f@() { register int cols@ = area@; return cols@; }",
     "const int cols@ = std::atoi(getenv(\"N\"));"},
});

TEST_CASE("generated mixes of host and device declarations compute the same under both compilers") {
  constexpr int pieces = 36;
  const Sandbox box;
  box.write(
      "spec.yaml",
      kiln::format("outputs: {{out: {{shape: [{}], dtype: i32}}}}\nvariants: {{v: {{steps: [{{kernel: k, source: k.cu, "
                   "grid: 1, block: 1, args: [out]}}]}}}}",
                   pieces));
  for (const unsigned seed : {1, 2}) {
    std::mt19937 random(seed);
    std::string source = "#include <cstdio>\n#include <iostream>\n#include <string>\n#include <vector>\n";
    std::string host;
    std::string kernel = "__global__ void k(int* out) {\n";
    for (size_t i = 0; i < pieces; ++i) {
      const auto& [device_part, host_part] =
          declaration_mixes.at(i < declaration_mixes.size() ? i : random() % declaration_mixes.size());
      const auto numbered = [&](std::string_view text) {
        return replace_all(replace_all(std::string(text), "@", std::to_string(i)), "$",
                           std::to_string(2 + random() % 7)) +
               "\n";
      };
      source += numbered(device_part);
      host += numbered(host_part);
      if (random() % 2 == 0) source += std::exchange(host, "");
      kernel += numbered("  out[@] = f@();");
    }
    box.write("k.cu",
              source.append(kernel).append("}\n").append(host).append("int main() { k<<<1, 1>>>(nullptr); }\n"));
    REQUIRE(box.run("spec.yaml --compiler nvcc --output-dir nvcc").verdict() == "ok");
    CHECK(box.run("spec.yaml --compiler nvrtc --expect out=nvcc/out.npy").verdict() == "ok");
  }
}

TEST_CASE("a file with no host code takes the branch that nvcc would") {
  const char* body = "\n#ifdef __NVCC__\nout[i] = 2 * x[i];\n#endif\n";
  CHECK(Sandbox().run_spec(doubling_spec(body), "--compiler nvrtc").verdict() == "ok");
}

TEST_CASE("a mistake in a file with host code is NVRTC's to report, at its place") {
  Sandbox box;
  // Here nvcc would fail, in other words, as soon as it was started.
  box.write("bin/g++", "#!/bin/sh\nexit 1\n");
  REQUIRE(box.shell("chmod +x bin/g++").code == 0);
  box.variables.push_back("PATH=" + box.path("bin"));
  const auto verdict = [&](std::string_view before, std::string_view body) {
    box.write("host.h", "#include <iostream>\nvoid launch() { std::cout << 1; }\n");
    return box
        .run_spec(doubling_spec(body, "grid: 2, block: 128", "#include \"host.h\"\n          " + std::string(before)))
        .verdict();
  };
  CHECK(verdict("", "out[i] = 2 * x[i];") == "ok");
  CHECK(verdict("constexpr int even(int v) { if (v % 2) throw std::runtime_error(\"odd\"); return v; }",
                "constexpr int two = even(2); out[i] = two * x[i];") == "ok");
  CHECK_HAS(verdict("", "out[i] = 2 * y[i];"), "spec.yaml:15: identifier \"y\" is undefined");
  CHECK_HAS(verdict("", "if (i < n) { out[i] = 2;"), "spec.yaml:14: this '{' has no partner");
  CHECK_HAS(verdict("static float twice(float v) { return 2 * v; }", "out[i] = twice(x[i]);"),
            "spec.yaml:13: device code calls the host function \"twice\"");
  CHECK_HAS(
      verdict("__device__ float f(double v) { return v; } float f(float v) { return 2 * v; }", "out[i] = f(x[i]);"),
      "calls the host function \"f\"");
  CHECK_HAS(verdict("float gain = 2;", "out[i] = gain * x[i];"), "identifier \"gain\" is undefined");
  CHECK_HAS(verdict("const int gain = 2 +;", "out[i] = gain * x[i];"), "spec.yaml:13: expected an expression");
  CHECK_HAS(verdict("static_assert(sizeof(int) == 2);", ""), "spec.yaml:13: static assertion failed");
}

}  // namespace
}  // namespace kiln::test
