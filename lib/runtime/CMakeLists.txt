find_package(Threads REQUIRED)
# Not through pkg-config, which lists these two static libraries in an order that fails to link.
find_library(XSMM_LIBRARY xsmm REQUIRED)
find_library(XSMM_NOBLAS_LIBRARY xsmmnoblas REQUIRED)

add_component(runtime PRIVATE ${XSMM_LIBRARY} ${XSMM_NOBLAS_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})
