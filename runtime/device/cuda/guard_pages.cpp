#include "device/cuda/guard_pages.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace kiln {
namespace {

/// Addresses cost nothing, and an index that is wrong by a row or a batch entry lands far away.
constexpr int64_t unmapped_bytes = int64_t{1} << 30;

/// In the order in which they are taken.
struct MappingParts {
  Handle<CUdeviceptr> addresses;
  Handle<CUmemGenericAllocationHandle> memory;
  Handle<CUdeviceptr> mapping;
};

}  // namespace

std::optional<Mapping> map_with_guard_pages(const Context& context, int64_t bytes) {
  const Driver& driver = context.driver;
  if (driver.attribute(context.device, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) == 0)
    return std::nullopt;
  const auto check = [&](CUresult result) { driver.check(result, "mapping " + format_bytes(bytes)); };
  const CUmemLocation location{CU_MEM_LOCATION_TYPE_DEVICE, context.device};
  const CUmemAllocationProp kind{.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = location};
  size_t page = 0;
  check(driver.cuMemGetAllocationGranularity(&page, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  const size_t size = (std::max<int64_t>(bytes, 1) + page - 1) / page * page;
  const size_t reserved = size + 2 * unmapped_bytes;

  auto parts = std::make_shared<MappingParts>();
  CUdeviceptr first = 0;
  check(driver.cuMemAddressReserve(&first, reserved, page, 0, 0));
  parts->addresses = context.own(first, [&driver, reserved](CUdeviceptr at) { driver.cuMemAddressFree(at, reserved); });
  CUmemGenericAllocationHandle memory = 0;
  check(driver.cuMemCreate(&memory, size, &kind, 0));
  parts->memory = context.own(memory, driver.cuMemRelease);
  const CUdeviceptr start = first + unmapped_bytes;
  check(driver.cuMemMap(start, size, 0, memory, 0));
  parts->mapping = context.own(start, [&context, size](CUdeviceptr at) {
    // Unlike freeing, unmapping does not wait for work that is still under way.
    context.driver.cuStreamSynchronize(context.cu_stream());
    context.driver.cuMemUnmap(at, size);
  });
  const CUmemAccessDesc access{location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  check(driver.cuMemSetAccess(start, size, &access, 1));
  return Mapping{{start, [parts](Address) mutable { parts.reset(); }}, static_cast<int64_t>(size)};
}

}  // namespace kiln
