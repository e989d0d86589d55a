find_package(doctest REQUIRED)

function(add_test_program name)
  add_executable(${name} ${ARGN})
  target_include_directories(${name} PRIVATE .)
  target_include_directories(${name} SYSTEM PRIVATE "${KILN_CUDA_INCLUDE}" "${KILN_DLPACK_INCLUDE}")
  target_compile_definitions(${name} PRIVATE KILN_SOURCE_DIR="${PROJECT_SOURCE_DIR}" DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
  # The tests spend their time in the program, so optimising them would only slow the build.
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE kiln_runtime kiln::kiln kiln_options "${KILN_YAML_LIBRARY}" doctest::doctest
                                        nlohmann_json::nlohmann_json)
  set_target_properties(${name} PROPERTIES UNITY_BUILD_MODE GROUP)
endfunction()

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cpp)
add_test_program(kiln_tests ${test_sources})
add_dependencies(kiln_tests kiln)
group_by_folder(${test_sources})
set_source_files_properties(support/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The library's tests alone, for tools/test-sanitizers.
list(FILTER test_sources INCLUDE REGEX "/(library/[^/]*|support/(basics|main).cpp)$")
add_test_program(kiln_library_tests EXCLUDE_FROM_ALL ${test_sources})
set_target_properties(kiln_library_tests PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_test(NAME kiln_tests COMMAND "${PROJECT_SOURCE_DIR}/tools/run-tests" "${PROJECT_BINARY_DIR}")
