// Each test plants one fault in a valid kernel, and expects the verifier to name it.
#include "kernel/verify.h"

#include <gmock/gmock.h>

#include "support/error.h"

namespace fg::kernel {
namespace {

constexpr Axis kTile{tile_id(0), 4};
constexpr Axis kLoop{loop_id(0), 16};
constexpr Buffer kInput{ArgumentId{0}};
constexpr Buffer kOutput{ArgumentId{1}};
constexpr Buffer kScratch{ScratchOffset{0}};
constexpr Buffer kShared{SharedOffset{0}};
constexpr ArgumentId kFlag{2};

Nest copy(const Address& from, const Address& to) {
  return {.loops = {kLoop}, .expressions = {{Load{from}}}, .stores = {{to}}};
}

/// Starts from a kernel that copies 64 floats from its input to shared memory, and in a second phase from
/// there through scratch to its output.
class VerifyKernel : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NO_THROW(verify(kernel_)); }

  std::vector<Stage>& stages(size_t phase = 1) { return kernel_.phases[phase].regions[0].stages; }
  Nest& nest(size_t stage, size_t phase = 1) { return std::get<Nest>(stages(phase)[stage]); }
  static Address& source(Nest& nest) { return std::get<Load>(nest.expressions.back().form).address; }
  static Address& destination(Nest& nest) { return nest.stores[0].address; }

  /// Makes the stage that fills scratch store the total of what it loads.
  void reduce(Reduction reduction) {
    nest(0).reduction = std::move(reduction);
    nest(0).expressions.push_back({Total{}, DType::F32, {ExpressionId{0}}});
    nest(0).stores[0].value = ExpressionId{1};
  }

  /// Makes the last stage read scratch at a position that a Bind gives.
  Nest& gather() {
    const Axis position{bound_id(ExpressionId{1}), 16};
    nest(1).expressions = {{Literal{}, DType::I32},
                           {Bind{position}, DType::I64, {ExpressionId{0}}},
                           {Load{{kScratch, Affine(position)}}, DType::F32, {ExpressionId{1}}}};
    nest(1).stores[0].value = ExpressionId{2};
    return nest(1);
  }

  /// Makes the stage that fills scratch a product of [2, 4] and [4, 8].
  Gemm& gemm() {
    const GemmShape shape{.rows = {2, 4, 0, 8}, .depth = {4, 1, 8, 0}, .columns = 8};
    kernel_.gemms = {shape};
    return stages()[0].emplace<Gemm>(Gemm{{}, shape, {kInput}, {kShared, Affine(32)}, {kScratch}});
  }

  void expect_fault(const std::string& message) {
    EXPECT_THAT([&] { verify(kernel_); }, testing::ThrowsMessage<InternalError>(testing::HasSubstr(message)));
  }

  Affine local_{kLoop};
  Affine global_ = Affine(kTile, 16).add(local_);
  Kernel kernel_{.kind = "raster",
                 .arguments = {{DType::F32, 64}, {DType::F32, 64, true}, {DType::Bool, 1}},
                 .phases = {{{Region{{kTile}, {copy({kInput, global_}, {kShared, global_})}}}},
                            {{Region{{kTile},
                                     {copy({kShared, global_}, {kScratch, local_}),
                                      copy({kScratch, local_}, {kOutput, global_})}}}}},
                 .scratch_bytes = 64,
                 .shared_bytes = 256};
};

TEST_F(VerifyKernel, AStoreStaysWithinItsArgument) {
  destination(nest(1)).index.add(1);
  expect_fault("phase 1, region 0, stage 1: arg1[1+16*t0+i0] is out of bounds");
}

TEST_F(VerifyKernel, ABackwardLoadStaysWithinItsArgument) {
  source(nest(0, 0)).index = Affine(kLoop, -1).add(15);
  EXPECT_NO_THROW(verify(kernel_));
  source(nest(0, 0)).index.add(-1);
  expect_fault("arg0[14-i0] is out of bounds");
}

TEST_F(VerifyKernel, ScratchIsLargeEnough) {
  --kernel_.scratch_bytes;
  expect_fault("scratch@0[i0] is out of bounds");
}

TEST_F(VerifyKernel, SharedMemoryIsLargeEnough) {
  --kernel_.shared_bytes;
  expect_fault("shared@0[16*t0+i0] is out of bounds");
}

TEST_F(VerifyKernel, AnArgumentExistsAndHasItsTypeAndIsWrittenOnlyIfItIsAnOutput) {
  destination(nest(1)).buffer = kInput;
  expect_fault("writes to an input");
  destination(nest(1)).buffer = {ArgumentId{3}};
  expect_fault("there is no argument 3");
  destination(nest(1)).buffer = {kFlag};
  expect_fault("wrong type for its argument");
}

TEST_F(VerifyKernel, AllScratchHasAnOffset) {
  destination(nest(0)).buffer = {UnassignedScratch{7}};
  expect_fault("unassigned7[i0] has no offset");
}

TEST_F(VerifyKernel, ScratchIsWrittenBeforeItIsRead) {
  std::swap(stages()[0], stages()[1]);
  expect_fault("stage 0: scratch@0[i0] is read before it is written");
}

TEST_F(VerifyKernel, TheGapsOfAStridedStoreAreNotWritten) {
  kernel_.scratch_bytes = 128;
  destination(nest(0)).index = source(nest(1)).index = Affine(kLoop, 2);
  EXPECT_NO_THROW(verify(kernel_));
  source(nest(1)).index = local_;
  expect_fault("is read before it is written");
  stages().insert(stages().begin(), copy({kInput, local_}, {kScratch, Affine(kLoop, 2).add(1)}));
  EXPECT_NO_THROW(verify(kernel_));
}

TEST_F(VerifyKernel, ScratchDoesNotPassBetweenRegions) {
  const Region second{{kTile}, {stages()[1]}};
  kernel_.phases[1].regions.push_back(second);
  expect_fault("region 1, stage 0: scratch@0[i0] is read before it is written");
}

TEST_F(VerifyKernel, ScratchDoesNotPassBetweenTiles) {
  kernel_.scratch_bytes = 256;
  destination(nest(0)).index = global_;
  expect_fault("is read before it is written");
}

TEST_F(VerifyKernel, LiveScratchBuffersDoNotOverlap) {
  kernel_.scratch_bytes = 128;
  const Address overlapping{{ScratchOffset{60}}, local_};
  stages().emplace_back(copy({kScratch, local_}, overlapping));
  expect_fault("stage 2: scratch@0[i0] overlaps another buffer");
  stages()[2] = stages()[1];
  stages()[1] = copy({kInput, local_}, overlapping);
  expect_fault("after another buffer has overwritten it");
}

TEST_F(VerifyKernel, EveryPartOfSharedMemoryThatIsReadHasBeenWritten) {
  const Axis too_few{kTile.id, 3};
  const Affine index = Affine(too_few, 16).add(local_);
  kernel_.phases[0].regions[0] = {{too_few}, {copy({kInput, index}, {kShared, index})}};
  expect_fault("shared@0[16*t0+i0] is read before it is written");
}

TEST_F(VerifyKernel, SharedMemoryIsReadOnlyAfterABarrier) {
  stages().insert(stages().begin(), stages(0)[0]);
  stages(0).clear();
  expect_fault("shared@0[16*t0+i0] is read before it is written");
}

TEST_F(VerifyKernel, APhaseCannotReadWhatOnlyTheOtherBranchWrites) {
  kernel_.phases[0].condition = kernel_.phases[1].condition = Condition{kFlag, true};
  EXPECT_NO_THROW(verify(kernel_));
  kernel_.phases[1].condition = Condition{kFlag, false};
  expect_fault("is read before it is written");
  kernel_.phases[1].condition = Condition{ArgumentId{0}, true};
  expect_fault("the condition is not one boolean");
}

TEST_F(VerifyKernel, AReductionResumesOnlyWhatHasBeenStarted) {
  reduce({.axes = {{loop_id(1), 2}}});
  EXPECT_NO_THROW(verify(kernel_));
  nest(0).reduction->resumes = true;
  expect_fault("scratch@0[i0] is read before it is written");
}

TEST_F(VerifyKernel, AReductionsStoreLiesOutsideItsAxes) {
  reduce({.axes = std::exchange(nest(0).loops, {})});
  expect_fault("axis i0<16 is not in scope");
}

TEST_F(VerifyKernel, OnlyTheTotalLeavesAReduction) {
  const Axis inner{loop_id(1), 2};
  source(nest(0)).index.add(inner, -1).add(1);
  reduce({.axes = {inner}});
  nest(0).stores[0].value = ExpressionId{0};
  expect_fault("a stored value lies inside the reduction");
}

TEST_F(VerifyKernel, ANestHasTheLoopsAndStoresThatItsScheduleNeeds) {
  reduce({.across_lanes = true});
  expect_fault("no axis for its lanes");
  nest(0).reduction.reset();
  expect_fault("must have one total");
  nest(0).unroll = 2;
  expect_fault("no loop to unroll");
}

TEST_F(VerifyKernel, OperandsAreDefinedBeforeTheirUse) {
  nest(1).stores[0].value = ExpressionId{1};
  expect_fault("%1 is used before it is defined");
  nest(1).expressions.push_back({Function::Neg, DType::F32, {ExpressionId{0}}});
  EXPECT_NO_THROW(verify(kernel_));
  nest(1).expressions[1].operands = {ExpressionId{1}};
  expect_fault("%1 is used before it is defined");
}

TEST_F(VerifyKernel, OperandsAndResultsHaveTheRightTypes) {
  const ExpressionId real{0};
  const ExpressionId integer{1};
  nest(1).expressions.resize(3, {Literal{}, DType::I32});
  for (const Expression& wrong :
       std::vector<Expression>{{Function::Add, DType::F32, {real}},
                               {Function::Add, DType::F32, {integer, real}},
                               {Function::Less, DType::F32, {real, real}},
                               {Function::Select, DType::F32, {integer, real, real}},
                               {Function::Cast, DType::F16, {integer}},
                               {MultiplyAdd{}, DType::F32, {real, real, integer}},
                               {Position{}, DType::I32},
                               {Load{{kInput}}, DType::I32},
                               {Bind{}, DType::I64, {real}}}) {
    nest(1).expressions[2] = wrong;
    expect_fault("%2 has the wrong type or operands");
  }
  nest(1).expressions.pop_back();
  nest(1).stores[0].value = integer;
  expect_fault("%1 has the wrong type for arg1");
}

TEST_F(VerifyKernel, AxesAreInScopeWithTheirOwnExtentAndRole) {
  nest(1).loops = {};
  expect_fault("axis i0<16 is not in scope");
  nest(1).loops = {{kLoop.id, 17}};
  expect_fault("axis i0<16 is not in scope");
  nest(1).loops = {{kLoop.id, 0}};
  expect_fault("axis i0 is empty");
  nest(1).loops = {kLoop, kLoop};
  expect_fault("axis i0 is opened twice");
  nest(1).loops = {kTile};
  expect_fault("axis t0 has the wrong role");
}

TEST_F(VerifyKernel, ABoundAxisComesFromABindThatTheAccessLists) {
  gather();
  EXPECT_NO_THROW(verify(kernel_));
  source(gather()).index.add(1);
  expect_fault("scratch@0[1+g1] is out of bounds");
  gather().expressions[2].operands = {};
  expect_fault("axis g1<16 is not in scope");
  gather().expressions[2].operands = {ExpressionId{0}};
  expect_fault("%0 is not a bind");
  std::get<Bind>(gather().expressions[1].form).axis = kLoop;
  expect_fault("not its own axis");
  std::get<Bind>(gather().expressions[1].form).fault = 1;
  expect_fault("there is no fault 1");
}

TEST_F(VerifyKernel, AGemmIsCheckedOverItsWholeMatrices) {
  gemm();
  EXPECT_NO_THROW(verify(kernel_));
  gemm().b.index.add(1);
  expect_fault("shared@0[33] is out of bounds");
  gemm().a.buffer.dtype = DType::BF16;
  expect_fault("wrong types");
  gemm().shape.columns = 7;
  expect_fault("not in the kernel's table");
  kernel_.gemms[0].columns = 7;
  expect_fault("stage 1: scratch@0[i0] is read before it is written");
}

}  // namespace
}  // namespace fg::kernel
