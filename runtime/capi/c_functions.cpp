// The C interface: kernels with no spec.
#include <array>

#include "capi/boundary.hpp"

using namespace kiln;

struct kiln_function {
  std::shared_ptr<Session> session;
  std::shared_ptr<const LoadedKernel> loaded;
};

namespace {

/// CUDA's limit for a kernel's parameters, and Kiln's padding between them.
constexpr size_t most_argument_bytes = (32 << 10) + most_direct_arguments * parameter_alignment;

std::vector<std::string> texts_of(const char* const* texts, size_t count, std::string_view name) {
  std::vector<std::string> copies;
  for (const char* text : required_items(texts, count, name)) copies.emplace_back(required_text(text, name));
  return copies;
}

uint64_t pack_pointer(const kiln_argument& argument, const Parameter& parameter) {
  if (!parameter.is_pointer) reject({}, "it is a pointer, and the kernel takes {}", parameter.spelling);
  if (argument.kind == KILN_CONST_POINTER && !parameter.points_to_const) {
    reject({}, "it points to const, and the kernel takes {}", parameter.spelling);
  }
  const auto address = reinterpret_cast<Address>(argument.as.pointer);
  const std::optional<DType> dtype = dtype_from(argument.dtype);
  if (dtype && !parameter.points_to_void && !(parameter.number && parameter.number->is_element_of(*dtype))) {
    reject({}, "it points to {}, and the kernel takes {}; if that is meant, pass it as void*", name_of(*dtype),
           parameter.spelling);
  }
  if (parameter.number && (address & (parameter.number->alignment() - 1)) != 0) {
    reject({}, "it is {:#x}, and {} needs a multiple of {}", address, parameter.spelling,
           parameter.number->alignment());
  }
  return address;
}

uint64_t pack_given(const kiln_argument& argument, const Parameter& parameter) {
  switch (argument.kind) {
    case KILN_POINTER:
    case KILN_CONST_POINTER: return pack_pointer(argument, parameter);
    case KILN_FLOATING: return pack_number(argument.as.floating, parameter);
    case KILN_INTEGER: return pack_number(argument.as.integer, parameter);
    case KILN_UNSIGNED: break;
    default: reject({}, "its kind is {}, which is not a kiln_kind", static_cast<int>(argument.kind));
  }
  const uint64_t value = argument.as.unsigned_integer;
  return pack_number(value <= INT64_MAX ? Value{static_cast<int64_t>(value)} : Value{LargeUnsigned{value}}, parameter);
}

void put_struct(const kiln_struct& given, const Parameter& parameter, std::span<std::byte> arguments) {
  if (!parameter.is_struct) reject({}, "it is a struct, and the kernel takes {}", parameter.spelling);
  if (given.size != parameter.size || given.alignment != parameter.alignment) {
    reject({}, "it has {} bytes aligned to {}, and the kernel takes {}, which has {} aligned to {}", given.size,
           given.alignment, parameter.spelling, parameter.size, parameter.alignment);
  }
  std::memcpy(&arguments[parameter.offset], &required(static_cast<const char*>(given.data), "data"), given.size);
}

void call(const kiln_function& function, const kiln_geometry& given, std::span<const kiln_argument> arguments) {
  const LoadedKernel& loaded = *function.loaded;
  if (arguments.size() != loaded.parameters.size())
    reject({}, "{}, and is given {}", loaded.describe(), arguments.size());
  alignas(parameter_alignment) std::array<std::byte, most_argument_bytes> bytes;
  for (size_t i = 0; i < arguments.size(); ++i) {
    try {
      if (arguments[i].kind == KILN_STRUCT) {
        put_struct(required(arguments[i].as.structure, "structure"), loaded.parameters[i], bytes);
      } else {
        put_word(bytes, loaded.parameters[i].offset, pack_given(arguments[i], loaded.parameters[i]));
      }
    } catch (const Error& error) {
      reject({}, "argument {} of {}: {}", i + 1, loaded.label, error.what());
    }
  }
  Geometry geometry{.grid = {given.grid[0], given.grid[1], given.grid[2]},
                    .block = {given.block[0], given.block[1], given.block[2]},
                    .shared_bytes = given.shared_bytes,
                    .dependent = given.dependent != 0};
  if (const Dim3 cluster{given.cluster[0], given.cluster[1], given.cluster[2]}; cluster.volume() > 0)
    geometry.cluster = cluster;
  if (geometry.grid.x == 0 || geometry.grid.y == 0 || geometry.grid.z == 0) return;
  if (geometry.block.volume() == 0 || geometry.grid.x > INT32_MAX || geometry.shared_bytes < 0) {
    reject({}, "cannot launch a grid of {} with a block of {} and {} bytes of shared memory", to_string(geometry.grid),
           to_string(geometry.block), geometry.shared_bytes);
  }
  const Device& device = function.session->device();
  check_launch(geometry, loaded.resources, device.info().target);
  const auto entered = device.enter();
  loaded.kernel->launch(geometry, std::span(bytes).first(argument_bytes(loaded.parameters)),
                        Session::stream_of(given.stream));
}

}  // namespace

KernelSource kiln::source_from(const kiln_source& given) {
  const std::string name(required_text(given.name, "name"));
  const Location where{given.path != nullptr ? given.path : "inline.cu", 1};
  return {.name = name,
          .label = name,
          .where = where,
          .fragments = {{Fragment::Kind::inline_code, std::string(required_text(given.text, "text")), where}},
          .options = texts_of(given.options, given.option_count, "options"),
          .include_dirs = texts_of(given.include_dirs, given.include_dir_count, "include_dirs")};
}

kiln_status kiln_load_inline(kiln_runtime* runtime, const kiln_source* source, kiln_function** function,
                             kiln_error** error) {
  return making(function, error, [&] {
    const std::shared_ptr<Session>& session = required(runtime, "runtime").session;
    const KernelSource kernel = source_from(read_sized(source));
    kiln_function made{session, session->load({&kernel, 1}, {session->device().info().target}).front()};
    if (made.loaded->parameters.size() > most_direct_arguments) {
      fail(Status::unsupported, {}, "{} has more than {} parameters", kernel.name, most_direct_arguments);
    }
    return made;
  });
}

kiln_status kiln_call(const kiln_function* function, const kiln_geometry* geometry, const kiln_argument* arguments,
                      size_t count, kiln_error** error) {
  return guarded(error, [&] {
    call(required(function, "function"), read_sized(&required(geometry, "geometry")),
         required_items(arguments, count, "arguments"));
  });
}

void kiln_function_free(kiln_function* function) { delete function; }
