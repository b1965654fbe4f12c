find_library(MINIZIP_LIBRARY minizip REQUIRED)

add_component(engine PUBLIC fg_import fg_jit fg_passes fg_reference PRIVATE ${MINIZIP_LIBRARY})
