#include "arrays.h"

#include <array>

#include "support/error.h"
#include "support/quote.h"

namespace fg::python {
namespace {

/// An object that owns a tensor, and lends its bytes to an array.
struct Memory {
  PyObject base;
  Tensor* tensor;
};

constexpr size_t kDTypes = index_of(DType::F64) + 1;

// These live as long as the process.
PyObject* memory_type = nullptr;
PyObject* ndarray = nullptr;
std::array<PyObject*, kDTypes> numpy_dtypes{};

int lend_memory(PyObject* self, Py_buffer* view, int flags) {
  const std::span<std::byte> bytes = reinterpret_cast<Memory*>(self)->tensor->writable();
  return PyBuffer_FillInfo(view, self, bytes.data(), std::ssize(bytes), /*readonly=*/0, flags);
}

void free_memory(PyObject* self) {
  delete reinterpret_cast<Memory*>(self)->tensor;
  PyObject_Free(self);
  Py_DECREF(memory_type);
}

char kind_of(DType dtype) {
  return dtype == DType::Bool ? 'b' : is_float(dtype) ? 'f' : is_signed_integer(dtype) ? 'i' : 'u';
}

/// For a format character of Python's `struct` module.
char kind_of(char format) {
  const auto is_in = [&](std::string_view formats) { return formats.find(format) != std::string_view::npos; };
  return format == '?' ? 'b' : is_in("efd") ? 'f' : is_in("bhilq") ? 'i' : is_in("BHILQ") ? 'u' : ' ';
}

}  // namespace

Buffer::Buffer(PyObject* object)
    : view_(new Py_buffer(), [](Py_buffer* view) {
        PyBuffer_Release(view);
        delete view;
      }) {
  if (PyObject_GetBuffer(object, view_.get(), PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0) throw PythonError();
}

Tensor Buffer::tensor() const {
  const char kind = kind_of(std::string_view(view_->format).back());
  for (size_t number = 0; number < kDTypes; ++number) {
    const auto dtype = static_cast<DType>(number);
    if (dtype != DType::BF16 && kind_of(dtype) == kind && size_of(dtype) == view_->itemsize)
      return engine::borrow_tensor({dtype, {view_->shape, view_->shape + view_->ndim}}, view_->buf);
  }
  fail("its dtype is not supported");
}

engine::NamedTensors borrow(const Arrays& arrays) {
  engine::NamedTensors tensors;
  for (const auto& entry : arrays) {
    tensors.emplace(entry.first, in_context([&] { return "input " + quote(entry.first); },
                                            [&] { return entry.second.tensor(); }));
  }
  return tensors;
}

Object Convert<Tensor>::to(Tensor tensor) {
  if (tensor.type().dtype == DType::BF16)
    tensor = Tensor::from_doubles({DType::F32, tensor.type().shape}, tensor.to_doubles());
  const Object shape = to_python(tensor.type().shape);
  PyObject* dtype = numpy_dtypes.at(index_of(tensor.type().dtype));
  const Object memory = owned(PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(memory_type), 0));
  reinterpret_cast<Memory*>(memory.get())->tensor = new Tensor(std::move(tensor));
  return owned(PyObject_CallFunctionObjArgs(ndarray, shape.get(), dtype, memory.get(), nullptr));
}

std::string numpy_code(DType dtype) {
  return dtype == DType::BF16 ? "f4" : fmt::format("{}{}", kind_of(dtype), size_of(dtype));
}

void import_numpy() {
  const Object numpy = owned(PyImport_ImportModule("numpy"));
  ndarray = owned(PyObject_GetAttrString(numpy.get(), "ndarray")).release();
  for (size_t number = 0; number < kDTypes; ++number) {
    const std::string code = numpy_code(static_cast<DType>(number));
    numpy_dtypes.at(number) = owned(PyObject_CallMethod(numpy.get(), "dtype", "s", code.c_str())).release();
  }
  auto slots = std::to_array<PyType_Slot>({{Py_bf_getbuffer, reinterpret_cast<void*>(lend_memory)},
                                           {Py_tp_dealloc, reinterpret_cast<void*>(free_memory)},
                                           {}});
  PyType_Spec spec{"fuse_graph._native.Memory", sizeof(Memory), 0, Py_TPFLAGS_DISALLOW_INSTANTIATION,
                   slots.data()};
  memory_type = owned(PyType_FromSpec(&spec)).release();
}

}  // namespace fg::python
