// The variants on tensor cores, beside the libraries' float32 on inputs that are badly scaled or not finite.
#include <cmath>
#include <random>

#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

using Numbers = std::vector<double>;

Numbers normal_floats(int count, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal;
  Numbers values(count);
  for (double& value : values) value = normal(random);
  return values;
}

/// From 1e-15 to 1e15, with neighbours far apart.
double wild_scale(int index) { return std::pow(10.0, index * 7 % 31 - 15); }

Numbers output_of(const Sandbox& box, const std::string& command, const std::string& name) {
  INFO(command);
  REQUIRE(box.run(command + " --no-check --no-time --output-dir .").verdict() == "ok");
  const Array output = box.load(name + ".npy");
  return output.values(0, output.count());
}

/// The root of the summed squares of the errors, each in its element's own unit.
double error_of(const Numbers& got, const Numbers& exact, const std::function<double(int)>& unit) {
  double squares = 0;
  for (int i = 0; i < std::ssize(exact); ++i) squares += std::pow((got[i] - exact[i]) / unit(i), 2);
  return std::sqrt(squares);
}

void check_beside_library(const Sandbox& box, const std::string& command, const std::string& variant,
                          const std::string& output, const Numbers& exact, const std::function<double(int)>& unit) {
  INFO(command, " ", variant, " ", output);
  const double library = error_of(output_of(box, command + " --variant library", output), exact, unit);
  CHECK(library > 0);
  CHECK(error_of(output_of(box, command + " --variant " + variant, output), exact, unit) <= 2 * library);
}

void check_product(const std::string& variant, int m, int n, int k) {
  INFO(m, " x ", n, " x ", k);
  Numbers a = normal_floats(m * k, 1);
  Numbers b = normal_floats(k * n, 2);
  for (int i = 0; i < m * k; ++i) a[i] = static_cast<float>(a[i] * wild_scale(i / k));
  for (int i = 0; i < k * n; ++i) b[i] = static_cast<float>(b[i] * wild_scale(i % n));
  Numbers exact(static_cast<size_t>(m) * n);
  for (int i = 0; i < m * n; ++i) {
    for (int d = 0; d < k; ++d) exact[i] += a[i / n * k + d] * b[d * n + i % n];
  }
  const Sandbox box("cuda:0");
  box.save("a.npy", DType::f32, {m, k}, a);
  box.save("b.npy", DType::f32, {k, n}, b);
  check_beside_library(box, "matmul --input a=a.npy --input b=b.npy", variant, "c", exact,
                       [&](int i) { return wild_scale(i / n) * wild_scale(i % n); });
}

HOPPER_TEST_CASE("matmul on tensor cores is as accurate as cuBLAS, with rows of any scale") {
  check_product("tensor", 256, 256, 1024);
  check_product("tensor -DSPLITS=1", 256, 256, 1024);
  check_product("tensor", 2000, 2000, 64);
  check_product("gemv", 1, 2000, 4096);
  check_product("gemv", 1, 4096, 4096);
  check_product("gemv", 4, 9001, 1000);
  check_product("gemv", 2, 70001, 200);
  check_product("skinny", 31, 256, 1024);
  check_product("skinny", 2, 2000, 64);
}

HOPPER_TEST_CASE("cholesky on tensor cores is as accurate as cuSOLVER, with rows of any scale") {
  constexpr int order = 700;
  const Numbers points = normal_floats(order, 3);
  Numbers a(size_t{order} * order);
  for (int i = 0; i < order * order; ++i) {
    const double distance = points[i / order] - points[i % order];
    const double element = std::exp(-distance * distance) + (i / order == i % order ? 0.01 : 0);
    a[i] = element * wild_scale(i / order) * wild_scale(i % order);
  }
  const Sandbox box("cuda:0");
  box.save("a.npy", DType::f32, {1, order, order}, a);
  const std::string command = "cholesky --input a=a.npy";
  check_beside_library(box, command + " --dtype f32", "tensor", "l",
                       output_of(box, command + " --variant library --dtype f64", "l"),
                       [](int i) { return wild_scale(i / order); });
}

HOPPER_TEST_CASE("gp_posterior on tensor cores is as accurate as the libraries, with any variance") {
  const Sandbox box("cuda:0");
  for (const auto& [variant, order] : {std::pair{"strips", 128}, {"tensor", 600}}) {
    box.save("x.npy", DType::f32, {8, order, 4}, normal_floats(8 * order * 4, 4));
    box.save("y.npy", DType::f32, {8, order, 1}, normal_floats(8 * order, 5));
    box.save("t.npy", DType::f32, {8, 64, 4}, normal_floats(8 * 64 * 4, 6));
    for (const double variance : {1e-8, 1e8}) {
      const std::string command = kiln::format(
          "gp_posterior --input x_train=x.npy --input y_train=y.npy --input x_test=t.npy -Dmin_variance=0 "
          "-Dvariance={} -Dnoise={}",
          variance, variance / 100);
      check_beside_library(box, command + " --dtype f32", variant, "mean",
                           output_of(box, command + " --variant library --dtype f64", "mean"), [](int) { return 1.0; });
    }
  }
}

HOPPER_DEVICE_TEST_CASE("matmul's split parts keep infinities and NaNs where they belong") {
  const Sandbox box(device);
  constexpr size_t depth = 64;
  Numbers a(3 * depth);
  a[0] = HUGE_VAL;
  a[depth] = NAN;
  a[2 * depth] = 3e38;
  a[1] = a[depth + 1] = a[2 * depth + 1] = 1;
  Numbers b{1.0001, -2, 0, 1, 1, 1};
  b.resize(depth * 3);
  box.save("a.npy", DType::f32, {3, depth}, a);
  box.save("b.npy", DType::f32, {depth, 3}, b);
  for (const std::string variant : {"tensor", "skinny"}) {
    INFO(variant);
    const Numbers c = output_of(box, "matmul --input a=a.npy --input b=b.npy --variant " + variant, "c");
    CHECK(c[0] == HUGE_VAL);
    CHECK(c[1] == -HUGE_VAL);
    for (const int i : {2, 3, 4, 5}) CHECK(std::isnan(c[i]));
    CHECK(c[6] == doctest::Approx(3.0003e38).epsilon(1e-6));
    CHECK(c[7] == -HUGE_VAL);
    CHECK(c[8] == 1);
  }
}

}  // namespace
}  // namespace kiln::test
