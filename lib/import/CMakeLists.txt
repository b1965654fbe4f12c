find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)

add_component(import PUBLIC fg_graph PRIVATE fg_mnn_schema fg_reference onnx_proto)
