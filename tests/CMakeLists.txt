find_package(doctest REQUIRED)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(kiln_tests ${test_sources})
target_include_directories(kiln_tests PRIVATE .)
target_compile_definitions(kiln_tests PRIVATE KILN_SOURCE_DIR="${PROJECT_SOURCE_DIR}" DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
# The tests spend their time in the program, so optimising them would only slow the build.
target_compile_options(kiln_tests PRIVATE -O0)
target_link_libraries(kiln_tests PRIVATE kiln_runtime kiln_options doctest::doctest nlohmann_json::nlohmann_json)
add_dependencies(kiln_tests kiln)

add_test(NAME kiln_tests COMMAND "${PROJECT_SOURCE_DIR}/tools/run-tests" "${PROJECT_BINARY_DIR}")
