find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)

add_library(fuse_graph_provider MODULE compiled_part.cpp partition.cpp provider.cpp serialize.cpp)
link_front_end(fuse_graph_provider)
target_link_libraries(fuse_graph_provider PRIVATE onnx_proto)
# The plugin links nothing of ONNX Runtime. The host gives it a table of functions.
target_compile_definitions(fuse_graph_provider PRIVATE ORT_API_MANUAL_INIT)
target_include_directories(fuse_graph_provider SYSTEM PRIVATE ${FUSE_GRAPH_ONNXRUNTIME_HEADERS}/core/session
                                                              ${FUSE_GRAPH_ONNXRUNTIME_HEADERS}/core/providers/utils
                                                              ${FUSE_GRAPH_ONNXRUNTIME_HEADERS})
target_link_options(fuse_graph_provider PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/symbols.map)
set_target_properties(fuse_graph_provider PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python/fuse_graph)
install(TARGETS fuse_graph_provider DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT program)
