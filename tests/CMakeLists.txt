find_package(GTest REQUIRED)
include(GoogleTest)

# Tests spend their time in the libraries, so optimizing them would only slow the build.
add_compile_options(-O0)

set(own_cache FUSE_GRAPH_CACHE=${CMAKE_CURRENT_BINARY_DIR}/cache)

# add_test_suite(FOLDER dependency...): the program test_FOLDER, from the sources in tests/FOLDER.
function(add_test_suite folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(test_${folder} ${sources})
  target_link_libraries(test_${folder} PRIVATE fg_test_helpers GTest::gtest_main ${ARGN})
  gtest_discover_tests(test_${folder} DISCOVERY_MODE PRE_TEST PROPERTIES ENVIRONMENT ${own_cache})
endfunction()

add_subdirectory(helpers)
find_package(spdlog REQUIRED)
add_test_suite(support fg_support spdlog::spdlog)
add_test_suite(runtime fg_runtime)
add_test_suite(jit fg_jit fg::llvm)
add_test_suite(graph fg_graph fg_schema)
target_compile_definitions(test_graph PRIVATE FLATC="$<TARGET_FILE:flatbuffers::flatc>"
                                              SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_test_suite(reference)
add_test_suite(kernel fg_kernel)
add_test_suite(planner fg_engine)
add_test_suite(passes fg_passes)
add_subdirectory(import/cases)
add_test_suite(import fg_onnx_cases onnx)
target_compile_definitions(test_import PRIVATE FG_DOCS="${PROJECT_SOURCE_DIR}/docs")

add_test_suite(engine fg_engine)
add_test_suite(inspect fg_inspect)
add_test_suite(mnn fg_engine fg_import)
target_compile_definitions(test_mnn PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")

find_program(GCC gcc REQUIRED)
find_program(CLANG NAMES clang-19 clang REQUIRED)
add_test_suite(export fg_export ${CMAKE_DL_LIBS})
target_compile_definitions(test_export PRIVATE FUSE_GRAPH="$<TARGET_FILE:fuse-graph>" GCC="${GCC}"
                                               CLANG="${CLANG}" SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(test_export fuse-graph)

find_package(nlohmann_json REQUIRED)
add_test_suite(cli fg_inspect fg_onnx_cases nlohmann_json::nlohmann_json)
target_compile_definitions(test_cli PRIVATE FUSE_GRAPH="$<TARGET_FILE:fuse-graph>"
                                            FLATC="$<TARGET_FILE:flatbuffers::flatc>"
                                            ONNX_TEST_DATA="${ONNX_TEST_DATA}"
                                            SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(test_cli fuse-graph)
add_test_suite(execution fg_inspect fg_onnx_cases)

add_test_suite(capi fuse_graph fg_graph)
# The C library must not bind to the test's own copies of the components.
target_link_options(test_capi PRIVATE LINKER:--exclude-libs,ALL)
add_test(NAME CApi.TheExampleBuildsAgainstTheInstalledLibrary
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/capi/installed.sh ${PROJECT_BINARY_DIR}
                 ${PROJECT_SOURCE_DIR}/examples ${CMAKE_C_COMPILER})
set_tests_properties(CApi.TheExampleBuildsAgainstTheInstalledLibrary PROPERTIES ENVIRONMENT ${own_cache})
if(FUSE_GRAPH_PYTHON)
  add_test(NAME Python COMMAND ${Python_EXECUTABLE} -m pytest -q -p no:cacheprovider
                               ${CMAKE_CURRENT_SOURCE_DIR}/python)
  set_tests_properties(Python PROPERTIES ENVIRONMENT "${own_cache};PYTHONPATH=${PROJECT_BINARY_DIR}/python")
endif()
