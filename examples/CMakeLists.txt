# A project of its own, which uses an installed fuse-graph.
cmake_minimum_required(VERSION 3.25)
project(read_digit LANGUAGES C)

find_package(fuse-graph 0.1 REQUIRED)
add_executable(read_digit read_digit.c)
target_link_libraries(read_digit PRIVATE fuse-graph::fuse_graph)
