#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

enum class DType : uint8_t { f16, bf16, f32, f64, i8, u8, i32, u32, i64, boolean };

std::string_view name_of(DType dtype);
/// The type's name in kernel source.
std::string_view cuda_name(DType dtype);
int64_t size_of(DType dtype);
bool is_floating(DType dtype);
/// The type to compute in: float for the 16-bit types, else the type itself.
DType real_of(DType dtype);

/// Takes Kiln's names and the usual others: f32, fp32, float32.
std::optional<DType> parse_dtype(std::string_view name);
std::vector<std::string> dtype_names();

}  // namespace kiln
