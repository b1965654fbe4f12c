// Reads tensors from files, and binds them to the inputs of a graph.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "support/mapped_file.h"

namespace fg::engine {

using NamedTensors = std::map<std::string, Tensor>;

/// An input whose shape may still be open.
struct InputSlot {
  std::string name;
  DType dtype = DType::F32;
};

/// A `.pb` is an ONNX tensor, and anything else a `.npy`.
Tensor read_tensor(const std::string& path, const OpenFile& open_file = map_file);

/// Wraps the caller's memory in a tensor without copying it. The memory must outlive the tensor. Data that is
/// null or misaligned is an Error.
Tensor borrow_tensor(TensorType type, const void* data);

/// Converts a tensor to the type that an input takes. Floats are rounded to another float type, and integers
/// and booleans change type if every value fits. Any other conversion is probably a mistake, and is an Error.
Tensor convert_input(const Tensor& tensor, DType dtype);

/// Converts each tensor for the slot of its name, which must exist.
NamedTensors convert_inputs(NamedTensors tensors, std::span<const InputSlot> slots);

/// Copies that share no memory with the originals, which may be borrowed.
Tensor deep_copy(const Tensor& tensor);
NamedTensors deep_copy(NamedTensors tensors);

/// Reads each "[NAME=]FILE" for its slot. The arrays of an `.npz` have names of their own. Unnamed tensors
/// take, in order, the slots that no file names.
NamedTensors read_inputs(std::span<const std::string> arguments, std::span<const InputSlot> slots,
                         const OpenFile& open_file = map_file);

/// The graph's inputs, in order. One that is missing or of another type is an Error.
std::vector<Tensor> bind_inputs(const Graph& graph, const NamedTensors& given);

}  // namespace fg::engine
