#include "trace/host_part.hpp"

#include "base/text.hpp"
#include "source/python.hpp"
#include "support/checks.hpp"

namespace kiln::test {
namespace {

HostPart host_part_of_text(const std::string& text) {
  Unit unit;
  unit.files.push_back({"kiln.unit/k1.cu", text});
  unit.map.starts.push_back({"kiln.unit/k1.cu", {"mine.cu", 1}});
  return host_part_of(unit);
}

/// On one line, with the stub's macros shortened.
std::string host_text(const std::string& text) {
  const std::string written = replace_all(host_part_of_text(text).files[0].text, "\n", "");
  return replace_all(replace_all(written, "KILN_KERNEL_", ""), "kiln_launcher::", "");
}

}  // namespace

TEST_CASE("a kernel's stub reports each parameter, named or not") {
  CHECK(host_text("__global__ void __launch_bounds__(64) k(const A<B, 2>* __restrict__ x, unsigned int, ns::T, float "
                  "y[3]) { f(); }") ==
        "__global__ void __launch_bounds__(64) k(const A<B, 2>* __restrict__ x, unsigned int kiln_1, ns::T kiln_2, "
        "float y[3]) "
        "{ BODY(ARGUMENT(x), ARGUMENT(kiln_1), ARGUMENT(kiln_2), ARGUMENT(y)) }");
  CHECK_HAS(host_text("template <class... A> __global__ void k(A... all) {}"), "BODY(ARGUMENT(all)...)");
  CHECK_HAS(host_text("#define MAKE(name) __global__ void name##_k(int n) { \\\n asm(\"\"); }\n"),
            "name##_k(int n) { BODY(ARGUMENT(n)) }");
}

TEST_CASE("only the device functions that host code names are kept") {
  CHECK(host_text("#define INLINE __device__ inline\nINLINE int f(cg::thread_block b) { return 1; } int x;") ==
        "#define INLINE __device__ inline int x;");
  CHECK(host_text("__host__ __device__ int up(int n) { return n; } int x = up(1);") ==
        "__host__ __device__ int up(int n) { return n; } int x = up(1);");
  CHECK(host_text(
            "struct S { int n; __device__ S() : n{1} { g(); } __device__ int operator()(int) const { return n; } };") ==
        "struct S { int n; __device__ S() : n{1} { } };");
  CHECK(host_text("__device__ void f() {\n#if A\n if (a) {\n#else\n if (b) {\n#endif\n } } int x;") ==
        "#if A#else#endif int x;");
}

TEST_CASE("a launch becomes a call, however it is spaced") {
  CHECK(host_text("k<T><< <g, f<A<B>>(1) >> >(x, y);") == "k<T>(x, y), launch(0, g, f<A<B>>(1));");
  CHECK(host_text("#define GO(n) k<<<n, 1>>>(x)\n") == "#define GO(n) k(x), launch(-1, n, 1)");
  CHECK(host_part_of_text("\n\nvoid f() { k<<<1,\n1>>>(); }").launches.at(0).line == 3);
}

TEST_CASE("Python's literals are joined as Python would") {
  const auto code = [](const std::string& text) { return std::string(trim(read_python_extension(text, "m.py").code)); };
  CHECK(code("N = 4\nload_inline('m', [], cuda_sources=f'int a[{N}] = {{}};' \"\\\"\" + r'\\n')") ==
        "int a[4] = {};\"\\n");
  CHECK(code("load_inline('m', '', Path('k.cu').read_text())") == "#include \"k.cu\"");
  CHECK(code("kernel = RawKernel('''__global__ void k() {}''', 'k')  # it's CuPy") == "__global__ void k() {}");
  CHECK(join(read_python_extension("load_inline('m', '', 'x', extra_cuda_cflags=['-O3', flag(), '-DA'])", "m.py")
                 .flags) == "-O3, -DA");
  CHECK_THROWS_WITH_AS(code("a = a + a\nload_inline('m', '', a)"), doctest::Contains("computed"), Error);
}

TEST_CASE("a Python name has the value that it has where it is used, or Kiln says that it cannot tell") {
  const auto code = [](const std::string& before, const std::string& after = "") {
    const std::string text = before + "\nload_inline('m', '', s)\n" + after;
    return replace_all(std::string(trim(read_python_extension(text, "m.py").code)), "\n", " ");
  };
  CHECK(code("s = 'first'", "s = 'second'") == "first");
  CHECK(code("N = 4\ns = f'{N}'\nN = 8") == "4");
  CHECK(code("s = 'a;'\ns = s + 'b;'") == "a; b;");
  CHECK(code("s = ['// a', 'b'] + ['#define C', 'd']") == "// a b #define C d");
  CHECK(code("N = 4\ndef f(N):\n  pass\ns = f'{N}'") == "4");
  for (const char* change : {"if fast:\n  s = 'b'", "if fast: s = 'b'", "if a: pass\nelse: s = 'b'", "s.append('b')",
                             "s[0] = 'b'", "s, t = 'b', 'c'", "for i in r:\n  s += 'b'", "N //= 2\ns = f'{N}'",
                             "for M, N in r:\n  s = f'{N}'", "def f(N):\n  t = f'{N}'\n  load_inline('m', '', t)"}) {
    CAPTURE(change);
    CHECK_THROWS_WITH_AS(code(std::string("N = 4\ns = ['a']\n") + change), doctest::Contains("computed"), Error);
  }
}

}  // namespace kiln::test
