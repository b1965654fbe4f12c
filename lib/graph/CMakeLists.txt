add_component(graph PUBLIC fmt::fmt PRIVATE fg_schema)
