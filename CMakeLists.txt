cmake_minimum_required(VERSION 3.25)
project(kiln VERSION 0.3.0 LANGUAGES CXX
        DESCRIPTION "Compiles CUDA kernels at run time, checks them against a reference, and times them")

option(KILN_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(KILN_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" ${PROJECT_IS_TOP_LEVEL})
option(KILN_UNITY_BUILD "Compile each folder as one translation unit" ON)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

# Archives and headers only, so that the program runs on a machine that has nothing but the toolkit.
include(cmake/Toolkit.cmake)
find_package(Threads REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_path(KILN_FMT_INCLUDE fmt/format.h REQUIRED)
# Not all of these archives are position-independent, so libkiln takes the shared libraries.
foreach(name yaml-cpp minizip z csv hiredis)
  find_library(KILN_${name}_ARCHIVE NAMES lib${name}.a ${name} REQUIRED)
  find_library(KILN_${name}_SHARED ${name} REQUIRED)
  list(APPEND program_libraries "${KILN_${name}_ARCHIVE}")
  list(APPEND shared_libraries "${KILN_${name}_SHARED}")
endforeach()
find_path(KILN_DLPACK_INCLUDE dlpack/dlpack.h REQUIRED)
find_library(KILN_CRYPTO_LIBRARY NAMES libcrypto.a crypto REQUIRED)
find_library(KILN_SSL_LIBRARY NAMES libssl.a ssl REQUIRED)
find_library(KILN_CONTEXT_LIBRARY NAMES libboost_context.a boost_context REQUIRED)
find_library(KILN_DEMANGLER_LIBRARY iberty REQUIRED)

add_library(kiln_options INTERFACE)
target_compile_options(kiln_options INTERFACE -Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers
                                              $<$<BOOL:${KILN_WARNINGS_AS_ERRORS}>:-Werror>)
# Later GCCs give these for correct code in the standard library, which must not stop a user's build.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  target_compile_options(kiln_options INTERFACE -Wno-dangling-reference -Wno-error=array-bounds
                         -Wno-error=maybe-uninitialized -Wno-error=stringop-overflow -Wno-error=stringop-overread)
endif()
target_precompile_headers(kiln_options INTERFACE <algorithm> <array> <chrono> <cmath> <functional> <map> <memory>
                                                 <mutex> <optional> <set> <span> <string> <variant> <vector>)

file(GLOB_RECURSE embedded RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS
     specs/*.yaml kernel_sources/*.cu kernel_sources/*.cuh runtime/source/shims/* runtime/service/api/*.json)
list(TRANSFORM embedded PREPEND "${PROJECT_SOURCE_DIR}/" OUTPUT_VARIABLE embedded_paths)
add_custom_command(
  OUTPUT embedded_files.cpp
  COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" "-DFILES=${embedded}" -DOUTPUT=embedded_files.cpp
          -P "${PROJECT_SOURCE_DIR}/cmake/Embed.cmake"
  DEPENDS ${embedded_paths} cmake/Embed.cmake
  COMMENT "Embedding specs, kernel sources and shims"
  VERBATIM)

# Adds the .cpp files under each folder to a target. Most of a compile goes on library templates, which a folder's files
# share, so each folder is one translation unit. A subfolder that is listed after its parent is a unit of its own.
function(add_folders target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${KILN_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  foreach(folder IN LISTS ARGN)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${folder}/*.cpp")
    string(REGEX REPLACE "^(runtime/device/host|runtime|tools)/" "" group "${folder}")
    string(REPLACE "/" "_" group "${group}")
    target_sources(${target} PRIVATE ${sources})
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# The folders of runtime/. Each may include only those before it.
set(core_layers base os tensor ops spec plan cache source compile trace device execute select verify measure)
set(program_layers commands report service)
set(layers include ${core_layers} ${program_layers} capi)
file(GLOB_RECURSE layered CONFIGURE_DEPENDS runtime/*.cpp runtime/*.hpp)
add_custom_command(
  OUTPUT layers.checked
  COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}/runtime" "-DLAYERS=${layers}"
          -P "${PROJECT_SOURCE_DIR}/cmake/CheckLayers.cmake"
  COMMAND "${CMAKE_COMMAND}" -E touch layers.checked
  DEPENDS ${layered} cmake/CheckLayers.cmake
  COMMENT "Checking the layers"
  VERBATIM)
list(TRANSFORM core_layers PREPEND runtime/)
list(TRANSFORM program_layers PREPEND runtime/)

# What the program and libkiln share.
add_library(kiln_core STATIC embedded_files.cpp layers.checked)
add_folders(kiln_core ${core_layers} runtime/device/host/ptx runtime/device/host/ptx/instructions)
target_include_directories(kiln_core PUBLIC runtime runtime/include)
target_include_directories(kiln_core SYSTEM PUBLIC "${KILN_FMT_INCLUDE}" PRIVATE "${KILN_CUDA_INCLUDE}"
                           "${KILN_CUDA_HOME}/extras/CUPTI/include")
target_compile_definitions(kiln_core PUBLIC KILN_VERSION="${PROJECT_VERSION}"
                                     PRIVATE KILN_BUILD_TOOLKIT="${KILN_CUDA_HOME}")
target_link_libraries(kiln_core PRIVATE kiln_options "${KILN_CRYPTO_LIBRARY}" "${KILN_CONTEXT_LIBRARY}"
                                        "${KILN_DEMANGLER_LIBRARY}" nlohmann_json::nlohmann_json Eigen3::Eigen
                                        Threads::Threads ${CMAKE_DL_LIBS})

add_library(kiln_commands STATIC)
add_folders(kiln_commands ${program_layers})
target_link_libraries(kiln_commands PUBLIC kiln_core ${program_libraries} nlohmann_json::nlohmann_json
                                    PRIVATE kiln_options "${KILN_SSL_LIBRARY}" "${KILN_CRYPTO_LIBRARY}")

add_executable(kiln)
add_folders(kiln tools/kiln)
target_link_libraries(kiln PRIVATE kiln_commands kiln_options CLI11::CLI11)
# These spend their time waiting, so they are built for a short build.
foreach(target kiln_commands kiln)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()

add_library(kiln_library SHARED)
add_folders(kiln_library runtime/capi)
add_library(kiln::kiln ALIAS kiln_library)
set_target_properties(kiln_library PROPERTIES OUTPUT_NAME kiln EXPORT_NAME kiln SOVERSION 1)
target_include_directories(kiln_library PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>")
target_include_directories(kiln_library SYSTEM PRIVATE "${KILN_DLPACK_INCLUDE}")
target_link_libraries(kiln_library PRIVATE kiln_core kiln_options ${shared_libraries})
# Only the C interface is exported. The host device installs signal handlers, so the library must stay mapped.
target_link_options(kiln_library PRIVATE "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map"
                                         LINKER:-z,nodelete,--as-needed)

include(cmake/Install.cmake)

if(KILN_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_executable(kiln_latency tools/benchmarks/latency.cpp)
  target_include_directories(kiln_latency SYSTEM PRIVATE "${KILN_CUDA_INCLUDE}")
  target_link_libraries(kiln_latency PRIVATE kiln_core kiln::kiln kiln_options ${program_libraries})
endif()
