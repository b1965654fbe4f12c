// The numbers that a model stores, in its own file or beside it, or has been stripped of.
#pragma once

#include "import/mnn/mnn.h"
#include "import/mnn/model.h"

namespace fg::importer::mnn {

/// Seeded values are uniform in `centre ± spread`.
struct StandIn {
  double centre = 0;
  double spread = 0;
};

/// Small, so that biases do not drown what comes from the inputs.
constexpr StandIn kStandInBias{.spread = 0.01};

/// What a value is multiplied by, and what is then added.
struct Coefficients {
  Tensor weights;
  std::optional<Tensor> bias;
};

class Weights {
 public:
  Weights(SharedBytes file, std::function<SharedBytes()> open_external, MissingWeights missing);

  /// In the order in which it is stored.
  Tensor blob(const wire::Blob& blob, const Shape& shape);
  /// As f32. The bias has `outputs` elements.
  Coefficients filter(const wire::Convolution& convolution, const Shape& shape, int64_t outputs,
                      StandIn stand_in);
  /// Two vectors of `count` elements.
  Coefficients scales(const List<float>* weights, const List<float>* own_bias, const List<int64_t>* external,
                      int64_t count, StandIn stand_in);

  /// The size of the files that have been opened.
  size_t stored_bytes() const { return file_.size + (external_ ? external_->size : 0); }

 private:
  template <typename T>
  SharedBytes bytes_of(const List<T>* list) const;
  /// The parts that `external` locates, or else those that are in the model's own file.
  std::vector<SharedBytes> parts(const List<int64_t>* external, std::vector<SharedBytes> own);
  Tensor floats(const SharedBytes& bytes, const Shape& shape, StandIn stand_in);
  std::optional<Tensor> bias(const SharedBytes& bytes, int64_t count, bool is_stripped);

  SharedBytes file_;
  std::function<SharedBytes()> open_external_;
  std::optional<SharedBytes> external_;
  MissingWeights missing_;
  uint64_t next_seed_ = 1;
  int64_t random_elements_ = 0;
};

}  // namespace fg::importer::mnn
