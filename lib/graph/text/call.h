// What a call such as `conv(x, w, strides=2)` means, apart from how it is parsed.
#pragma once

#include <optional>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "graph/graph.h"

namespace fg::text {

/// The `name=value` arguments of a call. Reading one removes it, so that those left over can be refused.
/// One that is missing gives the fallback, or an Error where there is none.
class Attributes {
 public:
  using Setting = std::variant<int64_t, Shape>;

  /// A list written without a name has the empty name.
  void set(std::string_view name, Setting setting);

  int64_t number(std::string_view name, std::optional<int64_t> fallback = {});
  bool flag(std::string_view name);
  Shape list(std::string_view name, std::optional<Shape> fallback = {});
  /// The list whose name may be left out.
  Shape main_list(std::string_view name, std::optional<Shape> fallback = {});
  /// One number stands for itself on each of the axes.
  Shape per_axis(std::string_view name, size_t axes, std::optional<Shape> fallback = {});

  void refuse_the_rest() const;

 private:
  std::optional<Setting> take(std::string_view name);

  std::vector<std::pair<std::string_view, Setting>> settings_;
};

struct BoxCall {
  int32_t input = 0;
  Attributes attributes;
};

struct Call {
  std::string_view name;
  std::vector<ValueId> operands;
  Attributes attributes;
  /// A cast's target.
  std::optional<DType> dtype;
  std::vector<BoxCall> boxes;
  /// The type that the statement gives its result.
  std::optional<TensorType> stated;
};

/// Appends exactly one command, even where it changes nothing, and returns its output.
ValueId append_call(Graph& graph, Call call);

}  // namespace fg::text
