find_package(LLVM 19.1 REQUIRED CONFIG HINTS /usr/lib/llvm-19)

# LLVM's package leaves its headers off the shared library's target. As an imported target's, they count as
# system headers.
add_library(fg::llvm INTERFACE IMPORTED GLOBAL)
target_include_directories(fg::llvm INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(fg::llvm INTERFACE LLVM)

add_component(jit PUBLIC fg_kernel fg_runtime PRIVATE fg::llvm)

# The object cache knows this compiler by all the source that emitting a kernel can reach.
file(GLOB sources CONFIGURE_DEPENDS *.cpp *.h ../lib/graph/*.cpp ../lib/graph/*.h ../lib/kernel/*.cpp
     ../lib/kernel/*.h ../lib/runtime/abi.h)
add_custom_command(
  OUTPUT source_digest.cpp
  COMMAND ${CMAKE_COMMAND} "-DSOURCES=${sources}" -DOUTPUT=source_digest.cpp
          -P ${PROJECT_SOURCE_DIR}/cmake/SourceDigest.cmake
  DEPENDS ${sources}
  VERBATIM)
target_sources(fg_jit PRIVATE source_digest.cpp)
