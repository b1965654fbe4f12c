find_package(LLVM 19.1 REQUIRED CONFIG HINTS /usr/lib/llvm-19)

# LLVM's package leaves its headers off the shared library's target. As an imported target's, they count as
# system headers.
add_library(fg::llvm INTERFACE IMPORTED GLOBAL)
target_include_directories(fg::llvm INTERFACE ${LLVM_INCLUDE_DIRS})
if(FUSE_GRAPH_STATIC_LLVM)
  llvm_map_components_to_libnames(llvm_libraries OrcJIT Passes X86CodeGen X86AsmParser)
  target_link_libraries(fg::llvm INTERFACE ${llvm_libraries})
else()
  target_link_libraries(fg::llvm INTERFACE LLVM)
endif()

find_package(OpenCL REQUIRED)

add_component(jit PUBLIC fg_kernel PRIVATE fg_planner fg::llvm OpenCL::OpenCL)

# The keys of the object cache include a digest of all source that can affect the code of a kernel or a cached
# search, so a changed compiler never reuses stale entries.
set(folders . ../lib/graph ../lib/kernel ../lib/planner ../lib/runtime ../lib/support ../passes/fusion)
list(TRANSFORM folders APPEND /*.cpp OUTPUT_VARIABLE definitions)
list(TRANSFORM folders APPEND /*.h OUTPUT_VARIABLE headers)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${definitions} ${headers})
add_custom_command(
  OUTPUT source_digest.cpp
  COMMAND ${CMAKE_COMMAND} "-DSOURCES=${sources}" -DOUTPUT=source_digest.cpp
          -P ${PROJECT_SOURCE_DIR}/cmake/SourceDigest.cmake
  DEPENDS ${sources}
  VERBATIM)
target_sources(fg_jit PRIVATE source_digest.cpp)

# The parts of the runtime, LIBXSMM and libstdc++ that an exported library needs, as one object that link.cpp
# embeds. Nothing else is linked in, so the runtime must not log or use fmt.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.a OUTPUT_VARIABLE static_libstdcxx
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set(runtime_object ${CMAKE_CURRENT_BINARY_DIR}/exported_runtime.o)
set(runtime_header ${PROJECT_SOURCE_DIR}/lib/runtime/exported.h)
add_custom_command(
  OUTPUT ${runtime_object}
  COMMAND ${CMAKE_LINKER} -r --strip-debug --undefined=fg_instance_create -o ${runtime_object}
          $<TARGET_FILE:fg_runtime> ${XSMM_LIBRARY} ${static_libstdcxx}
  DEPENDS fg_runtime
  VERBATIM)
set_source_files_properties(link.cpp PROPERTIES
  OBJECT_DEPENDS "${runtime_object};${runtime_header}"
  COMPILE_DEFINITIONS "RUNTIME_OBJECT=\"${runtime_object}\";RUNTIME_HEADER=\"${runtime_header}\"")
