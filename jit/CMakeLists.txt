find_package(LLVM 19.1 REQUIRED CONFIG HINTS /usr/lib/llvm-19)

# LLVM's package leaves its headers off the shared library's target. As an imported target's, they count as
# system headers.
add_library(fg::llvm INTERFACE IMPORTED GLOBAL)
target_include_directories(fg::llvm INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(fg::llvm INTERFACE LLVM)

add_component(jit PUBLIC fg_kernel fg_runtime PRIVATE fg::llvm)
