find_package(CLI11 REQUIRED)

add_executable(fuse-graph arguments.cpp commands.cpp main.cpp terminal.cpp)
link_front_end(fuse-graph)
target_link_libraries(fuse-graph PRIVATE CLI11::CLI11)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR}
           OUTPUT_VARIABLE libraries_from_programs)
set_target_properties(fuse-graph PROPERTIES INSTALL_RPATH $ORIGIN/${libraries_from_programs})
install(TARGETS fuse-graph COMPONENT program)

# Parsing takes no time to speak of, and optimizing CLI11 takes long.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O0)
