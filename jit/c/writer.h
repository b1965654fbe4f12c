// What the printers of C and of OpenCL C share: indented lines, and the names and indices of the kernel IR.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "kernel/kernel.h"

namespace fg::jit::c {

class Writer {
 public:
  void line(std::string_view code) { text_.append(2 * depth_, ' ').append(code).push_back('\n'); }
  void open(const std::string& head) {
    line(head + "{");
    ++depth_;
  }
  void close_to(size_t depth) {
    while (depth_ > depth) {
      --depth_;
      line("}");
    }
  }

  /// The blocks that are open.
  size_t depth() const { return depth_; }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
  size_t depth_ = 0;
};

std::string variable(kernel::ExpressionId id);
std::string counter(Axis axis);

/// One term of an index, such as " + 4 * i2".
std::string term(int64_t stride, std::string_view name);

/// `name_of` gives the variable that holds the value of each axis.
std::string index_text(const Affine& index, const std::function<std::string(Axis)>& name_of = counter);

/// The one of `binds` that gives the axis its value, if it is a bound axis.
std::optional<kernel::ExpressionId> find_bind(Axis axis, std::span<const kernel::ExpressionId> binds,
                                              std::span<const kernel::Expression> expressions);

}  // namespace fg::jit::c
