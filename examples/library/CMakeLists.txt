# Two programs that use libkiln. They find an installed Kiln; with -DKILN_GIT_URL=... they fetch and build one.
cmake_minimum_required(VERSION 3.25)
project(kiln_examples LANGUAGES CXX)

if(KILN_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(kiln GIT_REPOSITORY "${KILN_GIT_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(kiln)
else()
  find_package(kiln 0.2 REQUIRED)
endif()

foreach(name load_inline point_clouds)
  add_executable(${name} ${name}.cpp)
  target_compile_features(${name} PRIVATE cxx_std_20)
  target_link_libraries(${name} PRIVATE kiln::kiln)
endforeach()
