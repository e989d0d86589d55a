#include "tensor/element.hpp"

#include <cmath>

#include "support/checks.hpp"

namespace kiln::test {
namespace {

uint16_t bits_of(DType dtype, double value) {
  uint16_t bits = 0;
  encode(dtype, &value, 1, &bits);
  return bits;
}

double value_of(DType dtype, uint16_t bits) {
  double value = 0;
  decode(dtype, &bits, 1, &value);
  return value;
}

TEST_CASE("16-bit floats have their standard values") {
  CHECK(value_of(DType::f16, 0x3c00) == 1);
  CHECK(value_of(DType::f16, 0x7bff) == 65504);
  CHECK(value_of(DType::f16, 0x8001) == -0x1p-24);
  CHECK(value_of(DType::bf16, 0x4049) == 3.140625);
  CHECK(bits_of(DType::f16, 65520) == 0x7c00);
  CHECK(std::isnan(value_of(DType::f16, bits_of(DType::f16, NAN))));
}

TEST_CASE("8-bit floats have their standard values") {
  CHECK(value_of(DType::f8_e4m3, 0x7e) == 448);
  CHECK(value_of(DType::f8_e4m3, 0x81) == -0x1p-9);
  CHECK(std::isnan(value_of(DType::f8_e4m3, 0x7f)));
  CHECK(bits_of(DType::f8_e4m3, 464) == 0x7e);
  CHECK(value_of(DType::f8_e5m2, 0x7b) == 57344);
  CHECK(bits_of(DType::f8_e5m2, 61440) == 0x7c);
  CHECK_FALSE(holds(DType::f8_e4m3, 465));
  CHECK_FALSE(holds(DType::f8_e4m3, HUGE_VAL));
}

TEST_CASE("every narrow float rounds to nearest, with ties to even") {
  for (const DTypeInfo& info : dtype_table()) {
    const DType dtype = info.dtype;
    if (!is_narrow_float(dtype)) continue;
    int wrong = 0;
    for (uint16_t bits = 0; std::isfinite(value_of(dtype, bits + 1)); ++bits) {
      const double middle = (value_of(dtype, bits) + value_of(dtype, bits + 1)) / 2;
      wrong += int{bits_of(dtype, value_of(dtype, bits)) != bits} + int{bits_of(dtype, middle) != bits + bits % 2} +
               int{bits_of(dtype, std::nextafter(middle, 0)) != bits} +
               int{bits_of(dtype, std::nextafter(middle, HUGE_VAL)) != bits + 1};
    }
    CHECK(wrong == 0);
  }
}

TEST_CASE("a dtype holds only what it can represent") {
  CHECK(holds(DType::u8, 255));
  CHECK_FALSE(holds(DType::u8, 256));
  CHECK_FALSE(holds(DType::i32, 1.5));
  CHECK_FALSE(holds(DType::i64, 0x1p63));
  CHECK(holds(DType::u64, 0x1p63));
  CHECK_FALSE(holds(DType::u64, 0x1p64));
  CHECK_FALSE(holds(DType::u16, -1));
  CHECK(holds(DType::i16, -32768));
  CHECK_FALSE(holds(DType::boolean, 2));
  CHECK(holds(DType::f16, 0.1));
  CHECK_FALSE(holds(DType::f16, 1e5));
}

}  // namespace
}  // namespace kiln::test
