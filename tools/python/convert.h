// Passes values between C++ and Python through the stable ABI of Python 3.11, so that one wheel serves every
// later version. nanobind reaches that ABI only from 3.12, or with a second package at run time, and pybind11
// not at all.
#pragma once

#include <Python.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

namespace fg::python {

/// Is thrown when Python's own exception has been set.
struct PythonError {};

struct DropReference {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};
using Object = std::unique_ptr<PyObject, DropReference>;

/// Takes the new reference that a call of Python's has returned, or the null that means that it raised.
inline Object owned(PyObject* object) {
  if (object == nullptr) throw PythonError();
  return Object(object);
}

/// Each specialization has `from`, which reads an object, or `to`, which makes one, or both.
template <typename T>
struct Convert;

template <typename T>
T from_python(PyObject* object) {
  return Convert<T>::from(object);
}

template <typename T>
Object to_python(T&& value) {
  return Convert<std::remove_cvref_t<T>>::to(std::forward<T>(value));
}

template <typename... Items>
Object tuple_of(Items&&... items) {
  return owned(PyTuple_Pack(sizeof...(items), to_python(std::forward<Items>(items)).get()...));
}

template <>
struct Convert<Object> {
  static Object to(Object object) { return object; }
};

template <>
struct Convert<bool> {
  static bool from(PyObject* object) {
    const int truth = PyObject_IsTrue(object);
    if (truth < 0) throw PythonError();
    return truth != 0;
  }
  static Object to(bool truth) { return owned(PyBool_FromLong(truth ? 1 : 0)); }
};

template <std::integral T>
struct Convert<T> {
  static T from(PyObject* object) {
    const int64_t number = PyLong_AsLongLong(object);
    if (number == -1 && PyErr_Occurred() != nullptr) throw PythonError();
    if (std::in_range<T>(number)) return static_cast<T>(number);
    PyErr_Format(PyExc_OverflowError, "%S is too large", object);
    throw PythonError();
  }
  static Object to(T number) { return owned(PyLong_FromLongLong(static_cast<int64_t>(number))); }
};

/// A string is read from `bytes` too, since a path may hold any bytes.
template <>
struct Convert<std::string> {
  static std::string from(PyObject* object) {
    Py_ssize_t size = PyBytes_Check(object) ? PyBytes_Size(object) : 0;
    const char* text =
        PyBytes_Check(object) ? PyBytes_AsString(object) : PyUnicode_AsUTF8AndSize(object, &size);
    if (text == nullptr) throw PythonError();
    return {text, static_cast<size_t>(size)};
  }
  static Object to(const std::string& text) {
    return owned(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
  }
};

template <typename T>
struct Convert<std::optional<T>> {
  static std::optional<T> from(PyObject* object) {
    return object == Py_None ? std::nullopt : std::optional(from_python<T>(object));
  }
  static Object to(std::optional<T> value) {
    return value ? to_python(std::move(*value)) : owned(Py_NewRef(Py_None));
  }
};

template <typename T>
struct Convert<std::vector<T>> {
  static std::vector<T> from(PyObject* object) {
    const Object tuple = owned(PySequence_Tuple(object));
    std::vector<T> items;
    while (std::ssize(items) < PyTuple_Size(tuple.get()))
      items.push_back(from_python<T>(PyTuple_GetItem(tuple.get(), std::ssize(items))));
    return items;
  }
  static Object to(std::vector<T> items) {
    Object list = owned(PyList_New(std::ssize(items)));
    for (Py_ssize_t index = 0; index < std::ssize(items); ++index)
      PyList_SetItem(list.get(), index, to_python(std::move(items[index])).release());
    return list;
  }
};

/// The object is a dict.
template <typename T>
struct Convert<std::map<std::string, T>> {
  static std::map<std::string, T> from(PyObject* object) {
    std::map<std::string, T> entries;
    PyObject* key = nullptr;
    PyObject* value = nullptr;
    for (Py_ssize_t position = 0; PyDict_Next(object, &position, &key, &value) != 0;)
      entries.emplace(from_python<std::string>(key), from_python<T>(value));
    return entries;
  }
  static Object to(const std::map<std::string, T>& entries) {
    Object dict = owned(PyDict_New());
    for (const auto& [key, value] : entries) {
      if (PyDict_SetItem(dict.get(), to_python(key).get(), to_python(value).get()) != 0) throw PythonError();
    }
    return dict;
  }
};

/// Python holds a C++ object in a capsule.
template <typename T>
struct Convert<std::shared_ptr<T>> {
  using Shared = std::shared_ptr<T>;

  static Shared* inside(PyObject* capsule) {
    return static_cast<Shared*>(PyCapsule_GetPointer(capsule, typeid(T).name()));
  }
  static Shared from(PyObject* capsule) {
    if (const Shared* shared = inside(capsule)) return *shared;
    throw PythonError();
  }
  static Object to(Shared shared) {
    return owned(PyCapsule_New(new Shared(std::move(shared)), typeid(T).name(),
                               [](PyObject* capsule) { delete inside(capsule); }));
  }
};

}  // namespace fg::python
