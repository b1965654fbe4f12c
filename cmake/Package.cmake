# The .deb, made by cpack. An install rule reaches the packages through its component:
#
#   core      the library behind all the rest                   .deb and wheel
#   program   the command, and the plugin for ONNX Runtime      .deb and wheel
#   library   the C API                                         .deb
#   python    the module                                        wheel
install(DIRECTORY docs/ TYPE DOC COMPONENT library)

# A wheel holds code of these Debian packages, and so their licences.
if(SKBUILD)
  foreach(package libcli11-dev libflatbuffers-dev libfmt-dev libminizip-dev libonnx-dev libprotobuf-dev libspdlog-dev
                  libxsmm-dev libzstd-dev llvm-19-dev nlohmann-json3-dev ocl-icd-libopencl1 opencl-clhpp-headers)
    install(FILES /usr/share/doc/${package}/copyright DESTINATION ${SKBUILD_METADATA_DIR}/licenses/${package}
            COMPONENT python OPTIONAL)
  endforeach()
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The fuse-graph developers")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Fuses ONNX models into few kernels, compiles them and runs them.
It holds the fuse-graph command, and the C library with its header.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# `export` links a library with the system's C compiler.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gcc | c-compiler, libc6-dev")
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
include(CPack)
