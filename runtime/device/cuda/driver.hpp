#pragma once

#include <cuda.h>

#include "base/error.hpp"
#include "os/shared_library.hpp"

namespace kiln {

/// The driver API, loaded and initialised. Construction fails with the reason if there is no driver or no GPU.
struct Driver {
  Driver();

  /// Throws unless `result` is success. `doing` completes "CUDA failed while ...".
  void check(CUresult result, std::string_view doing, Status status = Status::runtime_error) const {
    if (result != CUDA_SUCCESS) raise(result, doing, status);
  }
  [[noreturn]] void raise(CUresult result, std::string_view doing, Status status) const;
  [[nodiscard]] std::string describe(CUresult result) const;
  [[nodiscard]] int attribute(CUdevice device, CUdevice_attribute which) const;

  SharedLibrary library;
  KILN_IMPORT(cuInit);
  KILN_IMPORT(cuGetErrorName);
  KILN_IMPORT(cuGetErrorString);
  KILN_IMPORT(cuDeviceGetCount);
  KILN_IMPORT(cuDeviceGet);
  KILN_IMPORT(cuDeviceGetName);
  KILN_IMPORT(cuDeviceGetUuid);
  KILN_IMPORT(cuDeviceGetAttribute);
  KILN_IMPORT(cuDeviceTotalMem);
  KILN_IMPORT(cuDevicePrimaryCtxRetain);
  KILN_IMPORT(cuDevicePrimaryCtxRelease);
  KILN_IMPORT(cuCtxSetCurrent);
  KILN_IMPORT(cuCtxGetCurrent);
  KILN_IMPORT(cuCtxGetDevice);
  KILN_IMPORT(cuCtxPushCurrent);
  KILN_IMPORT(cuCtxPopCurrent);
  KILN_IMPORT(cuMemGetInfo);
  KILN_IMPORT(cuMemAlloc);
  KILN_IMPORT(cuMemFree);
  KILN_IMPORT(cuMemGetAllocationGranularity);
  KILN_IMPORT(cuMemAddressReserve);
  KILN_IMPORT(cuMemAddressFree);
  KILN_IMPORT(cuMemCreate);
  KILN_IMPORT(cuMemRelease);
  KILN_IMPORT(cuMemMap);
  KILN_IMPORT(cuMemUnmap);
  KILN_IMPORT(cuMemSetAccess);
  KILN_IMPORT(cuMemcpyHtoDAsync);
  KILN_IMPORT(cuMemcpyDtoHAsync);
  KILN_IMPORT(cuMemcpyDtoDAsync);
  KILN_IMPORT(cuMemsetD8Async);
  KILN_IMPORT(cuStreamCreate);
  KILN_IMPORT(cuStreamDestroy);
  KILN_IMPORT(cuStreamQuery);
  KILN_IMPORT(cuStreamSynchronize);
  KILN_IMPORT(cuStreamBeginCapture);
  KILN_IMPORT(cuStreamEndCapture);
  KILN_IMPORT(cuLaunchHostFunc);
  KILN_IMPORT(cuEventCreate);
  KILN_IMPORT(cuEventDestroy);
  KILN_IMPORT(cuEventRecord);
  // Newer headers rename this to a version that drivers before 12.8 lack.
  decltype(&::cuEventElapsedTime) cuEventElapsedTime =
      library.function<decltype(::cuEventElapsedTime)>("cuEventElapsedTime");
  KILN_IMPORT(cuGraphGetNodes);
  KILN_IMPORT(cuGraphDestroy);
  KILN_IMPORT(cuGraphInstantiateWithFlags);
  KILN_IMPORT(cuGraphLaunch);
  KILN_IMPORT(cuGraphExecDestroy);
  KILN_IMPORT(cuModuleLoadData);
  KILN_IMPORT(cuModuleUnload);
  KILN_IMPORT(cuModuleGetFunction);
  KILN_IMPORT(cuModuleGetGlobal);
  KILN_IMPORT(cuFuncSetAttribute);
  KILN_IMPORT(cuOccupancyMaxActiveBlocksPerMultiprocessor);
  KILN_IMPORT(cuLaunchKernel);
  KILN_IMPORT(cuLaunchKernelEx);
};

}  // namespace kiln
