// Tensors and NumPy's arrays share their memory, through Python's buffer protocol.
#pragma once

#include "convert.h"
#include "engine/load/inputs.h"

namespace fg::python {

/// Keeps an object's memory in place. It must be destroyed with the GIL held.
class Buffer {
 public:
  explicit Buffer(PyObject* object);

  std::span<const std::byte> bytes() const {
    return {static_cast<const std::byte*>(view_->buf), static_cast<size_t>(view_->len)};
  }
  /// Borrows the memory of an array that is in C order and in this machine's byte order.
  Tensor tensor() const;

 private:
  std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> view_;
};

using Arrays = std::map<std::string, Buffer>;

engine::NamedTensors borrow(const Arrays& arrays);

template <>
struct Convert<Buffer> {
  static Buffer from(PyObject* object) { return Buffer(object); }
};

/// The array takes over the bytes of a tensor that nothing else shares. NumPy has no bfloat16, so that
/// becomes float32.
template <>
struct Convert<Tensor> {
  static Object to(Tensor tensor);
};

/// NumPy's code for the type, such as "f4".
std::string numpy_code(DType dtype);

/// Comes before any tensor is converted.
void import_numpy();

}  // namespace fg::python
