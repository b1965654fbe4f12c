find_package(nlohmann_json REQUIRED)

add_component(driver
  PUBLIC fg_graph fg_jit fg_passes fg_reference fg_runtime
  PRIVATE fg_import nlohmann_json::nlohmann_json)
