#include "trace/cuda_calls.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/tokens.hpp"
#include "os/elf.hpp"
#include "spec/occupancy.hpp"
#include "tensor/element.hpp"
#include "trace/operations/kernels.hpp"
#include "trace/operations/layout.hpp"
#include "trace/operations/matrices.hpp"

namespace kiln {
namespace {

Dim3 dim3_of(const Datum& given, std::string_view what, int64_t least) {
  const Shape extents = given.integers();
  require(extents.size() == 3 && std::ranges::min(extents) >= least && std::ranges::max(extents) <= INT32_MAX,
          "the {} is {}, and each extent must be from 1 to {}", what, to_string(extents), INT32_MAX);
  return {static_cast<uint32_t>(extents[0]), static_cast<uint32_t>(extents[1]), static_cast<uint32_t>(extents[2])};
}

DType dtype_of_cuda_type(int64_t number) {
  const auto found = std::ranges::find(dtype_table(), number, &DTypeInfo::cuda);
  if (found == dtype_table().end()) fail(Status::unsupported, {}, "Kiln has no dtype for the cudaDataType {}", number);
  return found->dtype;
}

/// The choice that an enumerator of the driver's stands for.
template <class T>
T enumerated(const Datum& given, std::initializer_list<T> choices, std::string_view what) {
  if (given.integer() < 0 || given.integer() >= std::ssize(choices)) {
    fail(Status::unsupported, {}, "Kiln has no tensor maps with the {} {}", what, given.integer());
  }
  return choices.begin()[given.integer()];
}

/// A parameter's type as NVRTC knows it. There `int64_t` is `long long`, and for g++ it is `long`.
std::string device_spelling(std::string_view type, std::string_view written) {
  if (!contains(written, "int64_t") || contains(type, "long long")) return std::string(type);
  return replace_all(std::string(type), "long", "long long");
}

/// The parameters, in brackets, if the kernel's name does not say which it is.
std::string overload_suffix(std::string_view name, std::string_view parameters, const Overloads& overloads) {
  if (parameters.empty()) return "";
  std::string_view plain = name.substr(0, name.find('<'));
  plain.remove_prefix(plain.rfind(':') + 1);
  const std::vector<std::string_view> types = split_arguments(parameters.substr(1, parameters.size() - 2));
  std::vector<std::string> spelt(types.begin(), types.end());
  for (const auto& [other, written] : overloads) {
    if (other != plain || written.size() != types.size()) continue;
    for (size_t i = 0; i < types.size(); ++i) spelt[i] = device_spelling(spelt[i], written[i]);
  }
  return find_named(overloads, plain) != nullptr ? kiln::format("({})", join(spelt)) : "";
}

}  // namespace

std::string kernel_name_of(const std::string& local_type, const Overloads& overloads) {
  // The name of a type in an anonymous namespace may start with '*'.
  const std::string type = demangle("_Z" + local_type.substr(local_type.starts_with('*') ? 1 : 0));
  if (!contains(type, "::")) fail(Status::unsupported, {}, "a kernel's mangled name is damaged, or is over 16 KiB");
  const std::string function = replace_all(type.substr(0, type.rfind("::")), "(anonymous namespace)::", "");
  // The parameters come last, and unless the kernel is `extern "C"`, they are spelt out.
  auto [name, parameters] = split_overload(function);
  if (name.starts_with("void ")) name.remove_prefix(5);
  if (contains(name, "{lambda")) {
    fail(Status::unsupported, {},
         "a kernel is launched with a lambda, which has no name for NVRTC; pass a struct with an operator()");
  }
  return std::string(name) + overload_suffix(name, parameters, overloads);
}

std::optional<Datum> CudaCalls::record(std::string_view name, const Datum& arguments) {
  using Handler = Datum (CudaCalls::*)(const Datum&);
  static const std::map<std::string_view, Handler> handlers{
      {"launch", &CudaCalls::launch},         {"allow_shared", &CudaCalls::allow_shared},
      {"resources", &CudaCalls::resources},   {"occupancy", &CudaCalls::occupancy},
      {"device", &CudaCalls::device},         {"cudaMalloc", &CudaCalls::allocate},
      {"symbol", &CudaCalls::symbol},         {"cudaMemset", &CudaCalls::set_bytes},
      {"cudaMemcpy", &CudaCalls::copy_bytes}, {"upload", &CudaCalls::write},
      {"download", &CudaCalls::read},         {"item", &CudaCalls::item},
      {"from_blob", &CudaCalls::tensor_at},   {"tensor_map", &CudaCalls::tensor_map},
      {"cublasGemm", &CudaCalls::multiply},
  };
  const auto found = handlers.find(name);
  if (found == handlers.end()) return std::nullopt;
  recorder_.makes_on_cpu = false;
  return (this->*found->second)(arguments);
}

KernelSource CudaCalls::source_for(const Datum& kernel) const {
  KernelSource source = source_;
  source.name = kernel_name_of(kernel[0].string(), launcher_.overloaded_kernels);
  // CuTe's template arguments would fill pages.
  constexpr size_t longest_label = 120;
  source.label = source.name.size() > longest_label ? source.name.substr(0, longest_label) + "..." : source.name;
  require(!source.fragments.empty(), "a kernel must be in the step's 'source' or 'code'");
  return source;
}

Datum CudaCalls::launch(const Datum& given) {
  const int64_t number = given[0].integer();
  if (number >= 0 && number < std::ssize(launcher_.launches)) recorder_.where = launcher_.launches[number];
  KernelSource source = source_for(given[1]);
  Launch step{.geometry = {.grid = dim3_of(given[2], "grid", 0),
                           .shared_bytes = given[4].integer(),
                           .cooperative = given[5].flag(),
                           .dependent = given[7].flag()}};
  Geometry& geometry = step.geometry;
  // CUDA refuses such a launch, and launchers that are given empty tensors count on nothing more.
  if (geometry.grid.volume() == 0) return {};
  geometry.block = dim3_of(given[3], "block", 1);
  if (given[6]) geometry.cluster = dim3_of(given[6], "cluster", 1);
  const int64_t allowed = shared_allowed_.emplace(source.name, 48 << 10).first->second;
  require(geometry.shared_bytes >= 0 && geometry.shared_bytes <= allowed,
          "{} asks for {} bytes of dynamic shared memory, and CUDA allows it {}; cudaFuncSetAttribute raises that",
          source.label, geometry.shared_bytes, allowed);

  launched_.insert(source.name);
  if (launched_.size() > 1 && !launcher_.shared_variables.empty()) {
    fail(Status::unsupported, {},
         "each kernel has its own copy of the __device__ variable '{}'; pass a tensor from one to the next",
         launcher_.shared_variables[0]);
  }

  for (const Datum& argument : given[1][1].items) {
    ArgumentBytes bytes = recorder_.argument_of(argument[0].string());
    const bool is_null = argument[0].bytes.find_first_not_of('\0') == std::string::npos;
    require(!argument[1].flag() || is_null || !bytes.addresses.empty(),
            "argument {} of {} points to the host's memory; is a tensor on the CPU?", step.arguments.size() + 1,
            source.label);
    step.arguments.push_back({"from the launcher", std::move(bytes)});
  }
  for (const auto& [name, view] : symbols_) {
    source.symbols.push_back(name);
    step.constants.push_back(view);
  }
  step.kernel = recorder_.intern(std::move(source));
  recorder_.emit(std::move(step));
  return {};
}

Datum CudaCalls::allow_shared(const Datum& given) {
  shared_allowed_[source_for(given[0]).name] = given[1].integer();
  return {};
}

Resources CudaCalls::resources_of(const Datum& kernel) const {
  const KernelSource source = source_for(kernel);
  recorder_.intern(source);
  return context_.builder.build({&source, 1}, context_.options).front().binary.resources;
}

Datum CudaCalls::resources(const Datum& given) {
  const Resources used = resources_of(given[0]);
  const int64_t most =
      std::min<int64_t>(used.max_threads > 0 ? used.max_threads : 1024, 32 * warps_that_fit(used.registers));
  return Datum::list({used.registers, used.shared_bytes, most});
}

Datum CudaCalls::occupancy(const Datum& given) {
  const Resources used = resources_of(given[0]);
  const int64_t threads = std::clamp<int64_t>(given[1].integer(), 1, 1 << 20);
  const int64_t shared = std::clamp<int64_t>(given[2].integer(), 0, 1 << 30);
  return occupancy_of({threads, used.registers, used.shared_bytes + shared}, context_.options.target).blocks;
}

Datum CudaCalls::device(const Datum& /*given*/) {
  const Target& target = context_.options.target;
  const auto blocks_of = [&](int64_t threads) { return occupancy_of({threads, 1, 0}, target).blocks; };
  return Datum::list({target.arch, target.sm_count, target.max_shared, 256 * blocks_of(256), blocks_of(32)});
}

Datum CudaCalls::allocate(const Datum& given) {
  // Nothing says what it will hold. As floats it is poisoned with NaN, so that a read before a write shows.
  const int64_t bytes = given[0].integer();
  const View memory =
      bytes % 4 == 0 ? recorder_.allocate(DType::f32, {bytes / 4}) : recorder_.allocate(DType::u8, {bytes});
  return static_cast<int64_t>(recorder_.address_of(memory.tensor));
}

Datum CudaCalls::symbol(const Datum& given) {
  const std::string& name = given[0].string();
  if (!is_identifier(replace_all(name, "::", "_"))) fail(Status::unsupported, {}, "'{}' is not a symbol's name", name);
  const auto [entry, is_new] = symbols_.try_emplace(name);
  View& written = entry->second;
  if (is_new) written = narrowed(recorder_.allocate(DType::u8, {given[1].integer()}), 0, 0, 0);
  written.shape[0] = std::max(written.shape[0], given[2].integer());
  recorder_.require_inside(written);
  return static_cast<int64_t>(recorder_.address_of(written.tensor));
}

View CudaCalls::bytes_at(const Datum& address, const Datum& count) const {
  return recorder_.view_at(address.integer(), DType::u8, {count.integer()}, {1});
}

Datum CudaCalls::set_bytes(const Datum& given) {
  if (given[2].integer() != 0) assign(recorder_, bytes_at(given[0], given[2]), given[1].integer() & 0xff);
  return {};
}

Datum CudaCalls::copy_bytes(const Datum& given) {
  const auto rows_at = [&](size_t first) {
    return recorder_.view_at(given[first].integer(), DType::u8, {given[5].integer(), given[4].integer()},
                             {given[first + 1].integer(), 1});
  };
  assign(recorder_, rows_at(0), rows_at(2));
  return {};
}

Datum CudaCalls::write(const Datum& given) {
  upload(recorder_, bytes_at(given[0], std::ssize(given[1].string())), given[1].bytes);
  return {};
}

std::string CudaCalls::contents_of(const View& stretch) {
  const int64_t bytes = byte_count(stretch.dtype, stretch.shape);
  if (const auto& known = recorder_.contents_of(stretch.tensor)) return known->substr(stretch.byte_offset(), bytes);
  if (bytes > Recorder::most_host_bytes) {
    fail(Status::unsupported, {}, "a launcher may read up to {} from the device at once",
         format_bytes(Recorder::most_host_bytes));
  }
  if (!context_.read_values) {
    fail(Status::unsupported, {},
         "the launcher reads values from the device, and here there are none: only the commands that run it can do "
         "that");
  }
  recorder_.note_device_read();
  const std::pair key{stretch.tensor, recorder_.plan().steps.size()};
  if (!read_.contains(key)) {
    // Each runs the plan from its start.
    constexpr int64_t most_reads = 256;
    if (++reads_ > most_reads)
      fail(Status::unsupported, {}, "a launcher may wait for the device's values up to {} times", most_reads);
    read_ = {{key, context_.read_values(recorder_.plan(), stretch.tensor)}};
  }
  return read_.at(key).substr(stretch.byte_offset(), bytes);
}

Datum CudaCalls::read(const Datum& given) { return Datum::text(contents_of(bytes_at(given[0], given[1]))); }

Datum CudaCalls::item(const Datum& given) {
  const View& view = given[0].tensor();
  require(element_count(view.shape) == 1, "it needs one element, and the shape is {}", to_string(view.shape));
  const std::string bytes = contents_of(view);
  int64_t word = 0;
  std::memcpy(&word, bytes.data(), bytes.size());
  if (exceeds_double(view.dtype)) return word;
  double value = 0;
  decode(view.dtype, &word, 1, &value);
  return is_floating(view.dtype) ? Datum(value) : Datum(static_cast<int64_t>(value));
}

Datum CudaCalls::tensor_at(const Datum& given) {
  const int64_t type = given[3][0].integer();
  return recorder_.view_at(given[0].integer(), type < 0 ? DType::f32 : dtype_of_scalar_type(type), given[1].integers(),
                           given[2].integers());
}

Datum CudaCalls::tensor_map(const Datum& given) {
  using enum DType;
  TensorMap map{.dtype = enumerated(given[0], {u8, u16, u32, i32, u64, i64, f16, f32, f64, bf16}, "data type"),
                .extents = given[2].integers(),
                .strides = {1},
                .box = given[4].integers(),
                .element_strides = given[5].integers(),
                .swizzle = enumerated(given[7], {0, 32, 64, 128}, "swizzle"),
                .interleave = enumerated(given[6], {0, 16, 32}, "interleave"),
                .l2_promotion = enumerated(given[8], {0, 64, 128, 256}, "L2 promotion"),
                .nan_fill = given[9].flag()};
  for (const int64_t bytes : given[3].integers()) {
    require(bytes % 16 == 0, "a tensor map's strides are multiples of 16 bytes, and one is {}", bytes);
    map.strides.push_back(bytes / size_of(map.dtype));
  }
  const View view = recorder_.view_at(given[1].integer(), map.dtype, map.extents, map.strides);
  require(map.box.size() == view.shape.size() && map.element_strides.size() == view.shape.size(),
          "its arrays differ in length");
  check_tensor_map(map, view.byte_offset());
  return recorder_.add_tensor_map({0, view.tensor, view.byte_offset(), std::move(map)});
}

Datum CudaCalls::multiply(const Datum& given) {
  // Each is its address, its type, its rows and columns after any transposition, its leading dimension, its batch
  // stride, and whether it is transposed. They are column-major.
  const auto matrices = [&](const Datum& operand) {
    const int64_t leading = operand[4].integer();
    const bool is_transposed = operand[6].flag();
    const int64_t stored_rows = operand[is_transposed ? 3 : 2].integer();
    require(leading >= stored_rows, "a leading dimension is {}, and its matrix has {} rows", leading, stored_rows);
    return recorder_.view_at(operand[0].integer(), dtype_of_cuda_type(operand[1].integer()),
                             {given[3].integer(), operand[2].integer(), operand[3].integer()},
                             {operand[5].integer(), is_transposed ? leading : 1, is_transposed ? 1 : leading});
  };
  multiply_into(recorder_, matrices(given[2]), matrices(given[0]), matrices(given[1]), given[4].number(),
                given[5].number());
  return {};
}

}  // namespace kiln
