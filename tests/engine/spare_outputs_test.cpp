#include "engine/spare_outputs.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <optional>

namespace fg::engine {
namespace {

TensorType floats(int64_t count) { return {DType::F32, {count}}; }

class Spares : public testing::Test {
 protected:
  /// Fills an output with ones and releases it.
  const std::byte* use(int64_t count) {
    Tensor tensor = spares_->make(0, floats(count));
    std::ranges::fill(tensor.writable<float>(), 1);
    return tensor.bytes().data();
  }

  std::shared_ptr<SpareOutputs> spares_ = std::make_shared<SpareOutputs>();
};

TEST_F(Spares, AReleasedOutputServesTheNextRunEvenIfThatHasGrownALittle) {
  const std::byte* first = use(100'000);
  const Tensor other = spares_->make(1, floats(100'000));
  EXPECT_NE(other.bytes().data(), first);
  EXPECT_EQ(use(100'100), first);
}

TEST_F(Spares, AnOutputIsNotReusedWhileACopyOfItLives) {
  std::optional<Tensor> held = spares_->make(0, floats(100'000));
  std::ranges::fill(held->writable<float>(), 7);
  const Tensor view = held->reshaped({1000, 100});
  held.reset();
  use(100'000);
  EXPECT_EQ(std::ranges::count(view.as<float>(), 7), 100'000);
}

TEST_F(Spares, AnOutputOutlivesItsModel) {
  Tensor tensor = spares_->make(0, floats(100'000));
  std::ranges::fill(tensor.writable<float>(), 7);
  spares_.reset();
  EXPECT_EQ(std::ranges::count(tensor.as<float>(), 7), 100'000);
}

}  // namespace
}  // namespace fg::engine
