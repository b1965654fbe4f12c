# fg_schema gives "schema/graph_generated.h", the accessors, and "schema/graph_source.h", the schema as a
# string for the JSON parser.
find_package(FlatBuffers REQUIRED GLOBAL)

set(include_root ${PROJECT_BINARY_DIR}/include/schema)
set(schema ${CMAKE_CURRENT_SOURCE_DIR}/graph.fbs)
set(accessors ${include_root}/schema/graph_generated.h)

add_custom_command(
  OUTPUT ${accessors}
  COMMAND flatbuffers::flatc --cpp --scoped-enums --gen-mutable -o ${include_root}/schema ${schema}
  DEPENDS ${schema})

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${schema})
file(READ ${schema} graph_source)
configure_file(graph_source.h.in ${include_root}/schema/graph_source.h @ONLY)

add_library(fg_schema INTERFACE ${accessors})
target_include_directories(fg_schema SYSTEM INTERFACE ${include_root})
# Debian's static library cannot go into a shared one.
target_link_libraries(fg_schema INTERFACE flatbuffers::flatbuffers_shared)

# fg_mnn_schema gives "schema/mnn_generated.h".
set(mnn_root ${PROJECT_BINARY_DIR}/include/mnn_schema)
add_custom_command(
  OUTPUT ${mnn_root}/schema/mnn_generated.h
  COMMAND flatbuffers::flatc --cpp --scoped-enums --no-warnings -o ${mnn_root}/schema
          ${CMAKE_CURRENT_SOURCE_DIR}/mnn.fbs
  DEPENDS mnn.fbs)

add_library(fg_mnn_schema INTERFACE ${mnn_root}/schema/mnn_generated.h)
target_include_directories(fg_mnn_schema SYSTEM INTERFACE ${mnn_root})
target_link_libraries(fg_mnn_schema INTERFACE flatbuffers::flatbuffers_shared)
