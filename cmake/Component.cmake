# add_component(NAME [PUBLIC dependency...] [PRIVATE dependency...])
#
# Makes the library fg_NAME from the sources in and below the current folder. Its headers are visible
# as "NAME/header.h" only to targets that link it, so an include against the layering fails to build.
function(add_component name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  set(include_root ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${include_root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_root}/${name} SYMBOLIC)
  add_library(fg_${name} STATIC ${sources})
  target_include_directories(fg_${name} PUBLIC ${include_root})
  target_link_libraries(fg_${name} ${ARGN})
endfunction()
