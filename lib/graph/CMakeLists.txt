add_component(graph PUBLIC fmt::fmt)
