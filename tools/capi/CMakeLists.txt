add_library(fuse_graph SHARED fuse_graph.cpp)
target_include_directories(fuse_graph PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
link_front_end(fuse_graph)
target_link_options(fuse_graph PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/symbols.map)
set_target_properties(fuse_graph PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

include(CMakePackageConfigHelpers)
write_basic_package_version_file(fuse-graph-config-version.cmake COMPATIBILITY SameMinorVersion)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}
           OUTPUT_VARIABLE includes_from_libraries)
configure_file(fuse-graph.pc.in fuse-graph.pc @ONLY)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/fuse-graph)
install(TARGETS fuse_graph EXPORT fuse-graph-config INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/fuse_graph.h TYPE INCLUDE)
install(EXPORT fuse-graph-config NAMESPACE fuse-graph:: DESTINATION ${package_folder})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/fuse-graph-config-version.cmake DESTINATION ${package_folder})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/fuse-graph.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
