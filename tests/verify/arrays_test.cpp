#include <cmath>

#include "os/files.hpp"
#include "support/checks.hpp"
#include "tensor/compare.hpp"
#include "tensor/element.hpp"
#include "tensor/npy.hpp"
#include "verify/generate.hpp"

namespace kiln::test {
namespace {

Array array_of(DType dtype, const std::vector<double>& values) {
  const Array array(dtype, {std::ssize(values)});
  encode(dtype, values.data(), array.count(), array.data());
  return array;
}

TEST_CASE("the tolerance rule") {
  const auto wrong = [](double got, double expected, DType dtype = DType::f64) {
    return compare(array_of(dtype, {got}), array_of(dtype, {expected}), {.atol = 1, .rtol = 0.25}).wrong == 1;
  };
  CHECK_FALSE(wrong(11, 8));
  CHECK(wrong(11.001, 8));
  CHECK(wrong(NAN, 0));
  CHECK(wrong(NAN, NAN));
  CHECK_FALSE(wrong(HUGE_VAL, HUGE_VAL));
  CHECK(wrong(-HUGE_VAL, HUGE_VAL));
  CHECK(wrong(1e300, HUGE_VAL));
  CHECK_FALSE(wrong(126, 100, DType::i32));
  CHECK(wrong(127, 100, DType::i32));
  CHECK_FALSE(wrong(HUGE_VAL, 70000, DType::f16));
  CHECK(wrong(HUGE_VAL, 40000, DType::f16));
  CHECK(wrong(-HUGE_VAL, 70000, DType::f16));

  const Array large = array_of(DType::i64, {0x1p60});
  *large.data() = std::byte{1};
  CHECK(compare(large, array_of(DType::i64, {0x1p60}), {}).wrong == 1);

  const Comparison found = compare(array_of(DType::f32, {1, 3, 0.5}), array_of(DType::f64, {1, 2, 0}), {.atol = 2});
  CHECK(found.worst == 1);
  CHECK(found.tolerance_used == 0.5);
  CHECK(found.mean_abs_error == 0.5);
  CHECK(found.mean_rel_error == 0.25);
}

TEST_CASE("generated values are standard normal, and depend on the seed and the name") {
  const auto draw = [](const char* name, uint64_t seed) {
    return generate({name, DType::f32, {100001}}, {}, {}, seed);
  };
  const Summary summary = summarise(draw("x", 1));
  CHECK(summary.root_mean_square == doctest::Approx(1).epsilon(0.01));
  CHECK(summary.largest > 3.5);
  CHECK_FALSE(first_difference(draw("x", 1), draw("x", 1)));
  CHECK(first_difference(draw("x", 1), draw("x", 2)) == 0);
  CHECK(first_difference(draw("x", 1), draw("y", 1)) == 0);
}

TEST_CASE("NumPy's own files read, in each version and order") {
  for (const char* name : {"v1_f4", "v2_big_endian_f8", "v3_fortran_i8", "v1_f2", "v1_bf16"}) {
    const Array array = read_npy(source_path(kiln::format("tests/fixtures/formats/{}.npy", name)), {});
    CHECK(to_string(array.shape) == "[2, 3, 4]");
    for (int i = 0; i < 24; ++i) CHECK(array.at(i) == i);
  }
}

TEST_CASE("a written file is byte for byte what NumPy writes") {
  const ScratchFolder folder;
  const std::string original = source_path("tests/fixtures/formats/v1_f4.npy");
  write_npy(folder / "copy.npy", read_npy(original, {}).as(DType::bf16));
  CHECK(read_file(folder / "copy.npy") == read_file(original));
}

TEST_CASE("a damaged .npy file is refused with its name") {
  const ScratchFolder folder;
  const std::string good = read_file(source_path("tests/fixtures/formats/v1_f4.npy"));
  const auto error_for = [&](const std::string& bytes) {
    write_file(folder / "x.npy", {bytes});
    return error_from([&] { read_npy(folder / "x.npy", {}); });
  };
  for (size_t length = 0; length < good.size(); ++length) CHECK_HAS(error_for(good.substr(0, length)), "x.npy");
  CHECK_HAS(error_for(replace_all(good, "<f4", "<c8")), "dtype is '<c8'");
  CHECK_HAS(error_for(replace_all(good, "(2, 3, 4)", "(2,-3, 4)")), "the extent '-3'");
  CHECK_HAS(error_for(replace_all(good, "(2, 3, 4)", "(9, 9, 9)")), "promises 2916 bytes");
}

}  // namespace
}  // namespace kiln::test
