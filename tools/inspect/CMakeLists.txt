find_package(nlohmann_json REQUIRED)

add_component(inspect PUBLIC fg_engine PRIVATE nlohmann_json::nlohmann_json)

# The report's page, with its style and its script inside it, becomes a string.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/page.css report/page.html report/page.js)
file(READ report/page.css style)
file(READ report/page.js script)
file(READ report/page.html page)
string(CONFIGURE "${page}" page @ONLY)
configure_file(report/report_text.h.in report_text.h @ONLY)
target_include_directories(fg_inspect PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
