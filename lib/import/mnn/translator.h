#pragma once

#include "import/mnn/node.h"
#include "import/refusals.h"

namespace fg::importer::mnn {

/// Lowers operations in order, keeping the latest value of each tensor.
class Translator {
 public:
  explicit Translator(const Context& context);

  void bind(int64_t tensor, LaidOut value);
  /// A refusal is kept for `results`, and the operations that depend on the node are passed over.
  void lower(const Operation& operation);
  /// One Error lists all the refusals.
  Outputs results(const Shape& tensors) const;

 private:
  /// Nothing, if an input comes from a refused node.
  std::optional<std::vector<LaidOut>> look_up(const Shape& tensors) const;
  std::vector<LaidOut> compute(const Operation& operation);
  LaidOut as_stated(LaidOut value, int64_t tensor) const;
  void check_growth();

  Context context_;
  std::vector<std::optional<LaidOut>> values_;
  std::vector<bool> is_written_;
  Refusals refusals_;
  size_t values_checked_ = 0;
  size_t constant_bytes_ = 0;
};

}  // namespace fg::importer::mnn
