find_package(doctest REQUIRED)
find_package(rapidcheck REQUIRED)

function(add_test_program name)
  add_executable(${name} ${ARGN})
  target_include_directories(${name} PRIVATE .)
  target_include_directories(${name} SYSTEM PRIVATE "${KILN_CUDA_INCLUDE}" "${KILN_DLPACK_INCLUDE}")
  target_compile_definitions(${name} PRIVATE KILN_SOURCE_DIR="${PROJECT_SOURCE_DIR}" DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
  # The tests spend their time in the program, so optimising them would only slow the build.
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE kiln_core kiln::kiln kiln_options ${program_libraries} doctest::doctest
                                        nlohmann_json::nlohmann_json)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ${KILN_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
endfunction()

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER test_sources EXCLUDE REGEX "/fuzz/main.cpp$")
add_test_program(kiln_tests ${test_sources})
target_link_libraries(kiln_tests PRIVATE kiln_commands rapidcheck)
set_source_files_properties(${test_sources} PROPERTIES UNITY_GROUP tests)
# The public headers have an Error and a Program of their own.
file(GLOB library_tests capi/*.cpp)
set_source_files_properties(${library_tests} PROPERTIES UNITY_GROUP library)
set_source_files_properties(support/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The library's tests alone, for tools/test-sanitizers.
list(FILTER test_sources INCLUDE REGEX "/(capi/[^/]*|support/(basics|main).cpp)$")
add_test_program(kiln_library_tests EXCLUDE_FROM_ALL ${test_sources})
set_target_properties(kiln_library_tests PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# For tools/fuzz, which builds it with Clang.
add_executable(kiln_fuzz EXCLUDE_FROM_ALL fuzz/main.cpp fuzz/targets.cpp)
target_include_directories(kiln_fuzz PRIVATE .)
target_compile_definitions(kiln_fuzz PRIVATE KILN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(kiln_fuzz PRIVATE kiln_commands kiln_options -fsanitize=fuzzer)

add_test(NAME kiln_tests COMMAND "${PROJECT_SOURCE_DIR}/tools/run-tests" "${PROJECT_BINARY_DIR}")
