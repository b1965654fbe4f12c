// The keyword arguments of the package's functions, as the engine's options.
#pragma once

#include "arrays.h"
#include "engine/session.h"

namespace fg::python {

/// Reads a dict, in which an option that is missing or None keeps its default. The tensors that it gives live
/// as long as this object.
class Options {
 public:
  explicit Options(PyObject* dict)
      : dict_(dict), inputs_(get<Arrays>("inputs")), constants_(get<Arrays>("const")) {}

  template <typename T>
  T get(const char* name, T otherwise = {}) const {
    PyObject* value = PyDict_GetItemString(dict_, name);
    return value != nullptr && value != Py_None ? from_python<T>(value) : std::move(otherwise);
  }

  engine::NamedTensors inputs() const { return borrow(inputs_); }
  engine::LoadOptions loading(const std::string& path) const;
  engine::CompileOptions compiling() const;
  engine::SessionOptions for_session(const std::string& path) const;

 private:
  std::vector<std::string> disabled_passes() const;
  std::optional<WeightFormat> weights(const std::string& path) const;

  PyObject* dict_;
  Arrays inputs_;
  Arrays constants_;
};

template <>
struct Convert<Options> {
  static Options from(PyObject* dict) { return Options(dict); }
};

}  // namespace fg::python
