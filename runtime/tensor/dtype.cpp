#include "tensor/dtype.hpp"

#include <array>

#include "base/text.hpp"

namespace kiln {
namespace {

struct DTypeRow {
  std::string_view name;
  std::string_view cuda_name;
  int64_t size;
  std::array<std::string_view, 3> aliases;
};

constexpr std::array<DTypeRow, 10> dtype_rows{{
    {"f16", "__half", 2, {"float16", "fp16", "half"}},
    {"bf16", "__nv_bfloat16", 2, {"bfloat16"}},
    {"f32", "float", 4, {"float32", "fp32", "float"}},
    {"f64", "double", 8, {"float64", "fp64", "double"}},
    {"i8", "signed char", 1, {"int8"}},
    {"u8", "unsigned char", 1, {"uint8"}},
    {"i32", "int", 4, {"int32"}},
    {"u32", "unsigned", 4, {"uint32"}},
    {"i64", "long long", 8, {"int64"}},
    {"bool", "bool", 1, {}},
}};

const DTypeRow& row(DType dtype) { return dtype_rows.at(static_cast<size_t>(dtype)); }

}  // namespace

std::string_view name_of(DType dtype) { return row(dtype).name; }

std::string_view cuda_name(DType dtype) { return row(dtype).cuda_name; }

int64_t size_of(DType dtype) { return row(dtype).size; }

bool is_floating(DType dtype) { return dtype <= DType::f64; }

DType real_of(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16 ? DType::f32 : dtype; }

std::optional<DType> parse_dtype(std::string_view name) {
  for (size_t i = 0; i < dtype_rows.size() && !name.empty(); ++i) {
    const auto& [own, cuda, size, aliases] = dtype_rows.at(i);
    if (name == own || name == aliases[0] || name == aliases[1] || name == aliases[2]) return static_cast<DType>(i);
  }
  return std::nullopt;
}

std::vector<std::string> dtype_names() { return names_of(dtype_rows); }

}  // namespace kiln
