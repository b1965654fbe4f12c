add_component(passes PUBLIC fg_graph fg_kernel PRIVATE fg_reference)
