cmake_minimum_required(VERSION 3.25)
project(fuse-graph VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

# Designated initializers leave fields at their defaults on purpose. Contraction would make the
# reference's results depend on the compiler.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off)

include(cmake/Component.cmake)
find_package(fmt REQUIRED)

add_subdirectory(schema)
add_subdirectory(lib/graph)
add_subdirectory(lib/reference)
add_subdirectory(lib/import)
add_subdirectory(lib/kernel)
add_subdirectory(lib/runtime)
add_subdirectory(passes)
add_subdirectory(jit)
add_subdirectory(tools/driver)
add_subdirectory(tools/cli)

include(CTest)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
