#include "kernel/hoist.h"

#include <gmock/gmock.h>

namespace fg::kernel {
namespace {

using testing::ElementsAre;

constexpr Axis kRow{loop_id(0), 4};
constexpr Axis kColumn{loop_id(1), 8};
constexpr Buffer kInput{ArgumentId{0}};
constexpr Buffer kOutput{ArgumentId{1}};

TEST(Hoist, AnExpressionLiesInsideTheLoopsThatItOrItsOperandsUse) {
  const Nest nest{.loops = {kRow},
                  .expressions = {{Load{{kInput, Affine({tile_id(0), 2})}}},
                                  {Load{{kInput, Affine(kRow)}}},
                                  {Position{Affine(kColumn)}, DType::I64},
                                  {Function::Add, DType::F32, {ExpressionId{0}, ExpressionId{1}}},
                                  {Total{}, DType::I64, {ExpressionId{2}}}},
                  .stores = {{{kOutput, Affine(kRow)}, ExpressionId{3}}},
                  .reduction = Reduction{.axes = {kColumn}}};
  EXPECT_THAT(hoisted_depths(nest), ElementsAre(0, 1, 2, 1, 1));
}

TEST(Hoist, ALoadStaysInsideIfTheNestStoresToItsBuffer) {
  const Nest nest{.loops = {kRow, kColumn},
                  .expressions = {{Load{{kInput}}}, {Load{{kOutput}}}},
                  .stores = {{{kOutput, Affine(kColumn)}}}};
  EXPECT_THAT(hoisted_depths(nest), ElementsAre(0, 2));
}

}  // namespace
}  // namespace fg::kernel
