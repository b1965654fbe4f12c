Python_add_library(_native MODULE arrays.cpp module.cpp options.cpp without_gil.cpp)
link_front_end(_native)
target_compile_definitions(_native PRIVATE Py_LIMITED_API=0x030B0000)
set_target_properties(_native PROPERTIES SUFFIX .abi3.so CXX_VISIBILITY_PRESET hidden)

# With the sources linked beside the module, the build tree's python folder holds the whole package.
set(package ${PROJECT_BINARY_DIR}/python/fuse_graph)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS fuse_graph/*.py fuse_graph/*.pyi fuse_graph/py.typed)
foreach(source IN LISTS sources)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

install(TARGETS _native DESTINATION fuse_graph COMPONENT python EXCLUDE_FROM_ALL)
install(FILES fuse_graph_command.py DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
