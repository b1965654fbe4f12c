# fuse_graph_core is the one shared library behind the command, the C API, the Python module and the plugin for ONNX
# Runtime. So a package holds LLVM once, and a process that uses several of them has one LLVM and one LIBXSMM.
# Its C++ interface is private to this build.
set(components support graph reference import runtime kernel planner program passes jit engine inspect export)
list(TRANSFORM components PREPEND fg_)

add_library(fuse_graph_core SHARED)
foreach(component IN LISTS components)
  target_sources(fuse_graph_core PRIVATE $<TARGET_OBJECTS:${component}>)
endforeach()
target_link_libraries(fuse_graph_core PRIVATE ${components})
# No symbol of LLVM or LIBXSMM is exported, since one could take the place of the host's own. The library is never
# unloaded, since its threads and exit handlers may outlive the host's last use of it.
target_link_options(fuse_graph_core PRIVATE LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/core_symbols.map
                    LINKER:--as-needed,--gc-sections,-Bsymbolic-functions,-z,nodelete,-z,defs)
if(SKBUILD)
  target_sources(fuse_graph_core PRIVATE ${CMAKE_CURRENT_LIST_DIR}/older_systems.c)
  target_link_options(fuse_graph_core PRIVATE
                      LINKER:--wrap=arc4random,--wrap=_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE)
endif()
set_target_properties(fuse_graph_core PROPERTIES OUTPUT_NAME fuse_graph_core-${PROJECT_VERSION})
install(TARGETS fuse_graph_core EXPORT fuse-graph-config COMPONENT core)

# This builds every front end, and no tests.
add_custom_target(products)

# link_front_end(TARGET): the target sees the headers of all the components, and gets their code from the core.
function(link_front_end target)
  target_link_libraries(${target} PRIVATE fuse_graph_core fmt::fmt)
  target_include_directories(${target} PRIVATE $<TARGET_PROPERTY:fg_inspect,INTERFACE_INCLUDE_DIRECTORIES>
                                               $<TARGET_PROPERTY:fg_export,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_definitions(${target} PRIVATE FUSE_GRAPH_VERSION="${PROJECT_VERSION}")
  target_link_options(${target} PRIVATE LINKER:-z,nodelete)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN)
  add_dependencies(products ${target})
endfunction()
