add_component(export PUBLIC fg_engine)

# Exported code contains the text of the C headers that declare the program table and run it.
foreach(header runtime/program_table runtime/run_program support/copy_corner)
  get_filename_component(name ${header} NAME)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/lib/${header}.h)
  file(READ ${PROJECT_SOURCE_DIR}/lib/${header}.h text)
  string(REGEX REPLACE "#include \"[^\"]*\"\n" "" ${name}_text "${text}")
endforeach()
configure_file(program_table_text.h.in program_table_text.h @ONLY)
target_include_directories(fg_export PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
