#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/kiln.h"

namespace kiln {

/// Messages to workers hold these numbers, so a new dtype goes at the end.
enum class DType : uint8_t { f16, bf16, f32, f64, i8, u8, i32, u32, i64, boolean, i16, u16, u64, f8_e4m3, f8_e5m2 };

enum class NumberKind : uint8_t { floating, signed_integer, unsigned_integer, boolean };

/// A sign bit, an exponent, and then the fraction.
struct FloatFormat {
  int exponent_bits = 0;
  int fraction_bits = 0;
  bool has_infinity = true;  ///< if not, the top exponent holds ordinary values and one NaN
};

/// All that Kiln knows about a dtype.
struct DTypeInfo {
  DType dtype;
  std::string_view name;
  std::string_view aliases;  ///< separated by spaces
  NumberKind kind;
  int bytes;
  FloatFormat format;
  double tolerance = 0;          ///< the default rtol; the default atol is this times the reference's root mean square
  double underflow = 0;          ///< results that are all smaller than this have lost their precision
  std::string_view cpp_type;     ///< in kernel source
  std::string_view cpp_vector;   ///< with '#' for the number of lanes
  std::string_view cpp_header;   ///< that declares those
  std::string_view npy;          ///< NumPy's code, if it has the type
  std::string_view safetensors;  ///< that format's code
  uint8_t dlpack;                ///< a DLDataTypeCode
  int cuda;                      ///< a cudaDataType
  kiln_dtype c;
};

std::span<const DTypeInfo> dtype_table();
const DTypeInfo& info_of(DType dtype);

inline std::string_view name_of(DType dtype) { return info_of(dtype).name; }
inline std::string_view cuda_name(DType dtype) { return info_of(dtype).cpp_type; }
inline int64_t size_of(DType dtype) { return info_of(dtype).bytes; }
inline bool is_floating(DType dtype) { return info_of(dtype).kind == NumberKind::floating; }

/// Whether it is a float with less precision than f32. Such a type is for storage, and arithmetic is done in f32.
bool is_narrow_float(DType dtype);
/// The type to compute in.
inline DType real_of(DType dtype) { return is_narrow_float(dtype) ? DType::f32 : dtype; }
/// Whether two of its values may be one double.
bool exceeds_double(DType dtype);

/// Takes Kiln's names and the usual others: f32, fp32, float32, torch.float32.
std::optional<DType> parse_dtype(std::string_view name);
std::vector<std::string> dtype_names();
/// Those that T may be.
std::vector<std::string> floating_dtype_names();

}  // namespace kiln
