# What pip's build adds. It comes before project(), since it may choose the compiler.

# With the default preset's tools at hand, the wheel takes all of that preset's settings, and so finds its
# objects in ccache. Paths in the compiler's command are made relative, so that any checkout will do.
# $CXX does not tell what the user wants, since scikit-build-core always sets it.
find_program(CLANG clang++-19)
find_program(LLD ld.lld-19)
find_program(CCACHE ccache)
if(CLANG AND LLD AND CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER)
  file(READ ${CMAKE_CURRENT_SOURCE_DIR}/CMakePresets.json presets)
  string(JSON settings GET "${presets}" configurePresets 0 cacheVariables)
  string(JSON count LENGTH "${settings}")
  math(EXPR last "${count} - 1")
  foreach(index RANGE ${last})
    string(JSON name MEMBER "${settings}" ${index})
    string(JSON value GET "${settings}" ${name})
    string(REPLACE "\${sourceDir}" ${CMAKE_CURRENT_SOURCE_DIR} value "${value}")
    set(${name} "${value}" CACHE STRING "")
  endforeach()
endif()

# The program and the libraries lie side by side in the package.
set(CMAKE_INSTALL_BINDIR fuse_graph)
set(CMAKE_INSTALL_LIBDIR fuse_graph)
