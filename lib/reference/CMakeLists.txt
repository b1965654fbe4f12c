add_component(reference PUBLIC fg_graph)

# GCC vectorizes a loop of unknown length only at this level.
target_compile_options(fg_reference PRIVATE $<$<AND:$<CXX_COMPILER_ID:GNU>,$<NOT:$<CONFIG:Debug>>>:-O3>)
