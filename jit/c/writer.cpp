#include "jit/c/writer.h"

#include <fmt/format.h>

#include <cstdlib>

namespace fg::jit::c {

std::string variable(kernel::ExpressionId id) { return fmt::format("v{}", index_of(id)); }
std::string counter(Axis axis) {
  return is_tile_axis(axis) ? fmt::format("t{}", axis.id.number + 1) : fmt::format("i{}", axis.id.number);
}

std::string term(int64_t stride, std::string_view name) {
  if (stride == 0) return "";
  const char sign = stride < 0 ? '-' : '+';
  return std::abs(stride) == 1 ? fmt::format(" {} {}", sign, name)
                               : fmt::format(" {} {} * {}", sign, std::abs(stride), name);
}

std::string index_text(const Affine& index, const std::function<std::string(Axis)>& name_of) {
  std::string text = std::to_string(index.offset());
  for (const Affine::Term& part : index.terms()) text += term(part.stride, name_of(part.axis));
  return text.starts_with("0 + ") ? text.substr(4) : text;
}

std::optional<kernel::ExpressionId> find_bind(Axis axis, std::span<const kernel::ExpressionId> binds,
                                              std::span<const kernel::Expression> expressions) {
  for (const kernel::ExpressionId id : binds) {
    if (std::get<kernel::Bind>(expressions[index_of(id)].form).axis.id == axis.id) return id;
  }
  return std::nullopt;
}

}  // namespace fg::jit::c
