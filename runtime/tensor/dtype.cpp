#include "tensor/dtype.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "base/text.hpp"

namespace kiln {
namespace {

using enum NumberKind;

// clang-format off
constexpr std::array dtype_rows{
  // dtype, name, aliases, kind, bytes, format, tolerance, underflow,
  //   C++ type, vector, header, npy, safetensors, DLPack, CUDA, C
  DTypeInfo{DType::f16, "f16", "float16 fp16 half", floating, 2, {5, 10}, 4e-3, 1e-4,
            "__half", "__half#", "cuda_fp16.h", "f2", "F16", 2, 2, KILN_F16},
  DTypeInfo{DType::bf16, "bf16", "bfloat16", floating, 2, {8, 7}, 2e-2, 1e-30,
            "__nv_bfloat16", "__nv_bfloat16#", "cuda_bf16.h", "", "BF16", 4, 14, KILN_BF16},
  DTypeInfo{DType::f32, "f32", "float32 fp32 float", floating, 4, {8, 23}, 2e-4, 1e-30,
            "float", "float#", "", "f4", "F32", 2, 0, KILN_F32},
  DTypeInfo{DType::f64, "f64", "float64 fp64 double", floating, 8, {11, 52}, 1e-10, 1e-290,
            "double", "double#", "", "f8", "F64", 2, 1, KILN_F64},
  DTypeInfo{DType::i8, "i8", "int8", signed_integer, 1, {}, 0, 0,
            "signed char", "char#", "", "i1", "I8", 0, 3, KILN_I8},
  DTypeInfo{DType::u8, "u8", "uint8", unsigned_integer, 1, {}, 0, 0,
            "unsigned char", "uchar#", "", "u1", "U8", 1, 8, KILN_U8},
  DTypeInfo{DType::i32, "i32", "int32 torch.int", signed_integer, 4, {}, 0, 0,
            "int", "int#", "", "i4", "I32", 0, 10, KILN_I32},
  DTypeInfo{DType::u32, "u32", "uint32", unsigned_integer, 4, {}, 0, 0,
            "unsigned", "uint#", "", "u4", "U32", 1, 12, KILN_U32},
  DTypeInfo{DType::i64, "i64", "int64 torch.long", signed_integer, 8, {}, 0, 0,
            "long long", "longlong#", "", "i8", "I64", 0, 24, KILN_I64},
  DTypeInfo{DType::boolean, "bool", "", boolean, 1, {}, 0, 0,
            "bool", "", "", "b1", "BOOL", 6, 8, KILN_BOOL},
  DTypeInfo{DType::i16, "i16", "int16 torch.short", signed_integer, 2, {}, 0, 0,
            "short", "short#", "", "i2", "I16", 0, 20, KILN_I16},
  DTypeInfo{DType::u16, "u16", "uint16", unsigned_integer, 2, {}, 0, 0,
            "unsigned short", "ushort#", "", "u2", "U16", 1, 22, KILN_U16},
  DTypeInfo{DType::u64, "u64", "uint64", unsigned_integer, 8, {}, 0, 0,
            "unsigned long long", "ulonglong#", "", "u8", "U64", 1, 26, KILN_U64},
  DTypeInfo{DType::f8_e4m3, "f8_e4m3", "float8_e4m3fn float8_e4m3 fp8_e4m3", floating, 1, {4, 3, false}, 0.07, 0.03,
            "__nv_fp8_e4m3", "__nv_fp8x#_e4m3", "cuda_fp8.h", "", "F8_E4M3", 10, 28, KILN_F8_E4M3},
  DTypeInfo{DType::f8_e5m2, "f8_e5m2", "float8_e5m2 fp8_e5m2", floating, 1, {5, 2}, 0.14, 1e-4,
            "__nv_fp8_e5m2", "__nv_fp8x#_e5m2", "cuda_fp8.h", "", "F8_E5M2", 12, 29, KILN_F8_E5M2},
};
// clang-format on

static_assert(std::ranges::all_of(dtype_rows,
                                  [](const DTypeInfo& row) { return &row == &dtype_rows.at(size_t(row.dtype)); }),
              "a dtype's row is found by its number");

/// Whether `word` is among words that are separated by spaces. Every name in a spec is looked up, so it copies nothing.
bool has_word(std::string_view words, std::string_view word) {
  while (!words.empty()) {
    const std::string_view first = words.substr(0, words.find(' '));
    if (first == word) return true;
    words.remove_prefix(std::min(first.size() + 1, words.size()));
  }
  return false;
}

}  // namespace

std::span<const DTypeInfo> dtype_table() { return dtype_rows; }

const DTypeInfo& info_of(DType dtype) { return dtype_rows.at(static_cast<size_t>(dtype)); }

bool is_narrow_float(DType dtype) {
  return is_floating(dtype) && info_of(dtype).format.fraction_bits < info_of(DType::f32).format.fraction_bits;
}

bool exceeds_double(DType dtype) {
  return !is_floating(dtype) && 8 * size_of(dtype) > std::numeric_limits<double>::digits;
}

std::optional<DType> parse_dtype(std::string_view name) {
  constexpr std::string_view module = "torch.";
  const std::string_view bare = name.starts_with(module) ? name.substr(module.size()) : name;
  for (const DTypeInfo& row : dtype_rows) {
    if (bare == row.name || has_word(row.aliases, bare) || has_word(row.aliases, name)) return row.dtype;
  }
  return std::nullopt;
}

std::vector<std::string> dtype_names() { return names_of(dtype_rows); }

std::vector<std::string> floating_dtype_names() {
  std::vector<std::string> names;
  for (const DTypeInfo& row : dtype_rows) {
    if (row.kind == floating) names.emplace_back(row.name);
  }
  return names;
}

}  // namespace kiln
