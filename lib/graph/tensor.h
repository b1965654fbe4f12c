#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "graph/type.h"

namespace fg {

/// Dense, row-major data. Copies share their bytes, which never change once they are shared.
class Tensor {
 public:
  /// Uninitialized and aligned to a cache line. Fill it through `writable` before making a copy.
  explicit Tensor(TensorType type);
  /// Over memory that `data` keeps alive, such as a part of a mapped file.
  Tensor(TensorType type, std::shared_ptr<const std::byte> data);

  /// The numbers, converted to the type's dtype as the `cast` function does it.
  static Tensor from_doubles(TensorType type, std::span<const double> numbers);
  static Tensor from_integers(TensorType type, std::span<const int64_t> numbers);
  /// Of rank 0.
  static Tensor scalar(DType dtype, double number);

  const TensorType& type() const { return type_; }
  std::span<const std::byte> bytes() const { return {data_.get(), static_cast<size_t>(type_.bytes())}; }

  template <typename T>
  std::span<const T> as() const {
    return {reinterpret_cast<const T*>(data_.get()), bytes().size() / sizeof(T)};
  }
  template <typename T = std::byte>
  std::span<T> writable() {
    return {const_cast<T*>(as<T>().data()), as<T>().size()};
  }

  std::vector<double> to_doubles() const;
  std::vector<int64_t> to_integers() const;
  /// The same bytes under another shape of as many elements.
  Tensor reshaped(Shape shape) const;

 private:
  TensorType type_;
  std::shared_ptr<const std::byte> data_;
};

}  // namespace fg
