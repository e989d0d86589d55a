# Finds the CUDA toolkit's headers. Nothing links to the toolkit, and nvcc is not needed, which is why this does not
# use FindCUDAToolkit. Sets KILN_CUDA_HOME and KILN_CUDA_INCLUDE.
set(KILN_CUDA_HOME "" CACHE PATH "The CUDA toolkit to build with; searched for when empty")

if(KILN_CUDA_HOME)
  set(roots "${KILN_CUDA_HOME}")
else()
  set(roots ${CUDAToolkit_ROOT} $ENV{KILN_CUDA_HOME} $ENV{CUDA_HOME} $ENV{CUDA_PATH} /usr/local/cuda /opt/cuda
            $ENV{CONDA_PREFIX} /usr)
endif()

unset(KILN_CUDA_INCLUDE)
foreach(root IN LISTS roots)
  file(GLOB headers "${root}/targets/*/include/nvrtc.h" "${root}/include/nvrtc.h")
  if(headers)
    list(GET headers -1 header)
    cmake_path(GET header PARENT_PATH KILN_CUDA_INCLUDE)
    set(KILN_CUDA_HOME "${root}")
    break()
  endif()
endforeach()
if(NOT KILN_CUDA_INCLUDE)
  message(FATAL_ERROR "No CUDA toolkit with nvrtc.h is in: ${roots}\n"
                      "Run tools/setup, or name a toolkit with -DKILN_CUDA_HOME=DIR.")
endif()

foreach(header cuda.h cublas_v2.h cusolverDn.h cusparse.h crt/host_defines.h)
  if(NOT EXISTS "${KILN_CUDA_INCLUDE}/${header}")
    message(FATAL_ERROR "The CUDA toolkit at ${KILN_CUDA_HOME} lacks ${header}: install its development packages.")
  endif()
endforeach()

file(STRINGS "${KILN_CUDA_INCLUDE}/cuda.h" version REGEX "^#define CUDA_VERSION ")
string(REGEX MATCH "[0-9]+" version "${version}")
if(version LESS 12040)
  message(FATAL_ERROR "The CUDA toolkit at ${KILN_CUDA_HOME} is version ${version}; Kiln needs 12.4 or later.")
endif()
message(STATUS "CUDA toolkit ${version}: ${KILN_CUDA_HOME}")
