#include "jit/llvm/emit.h"

#include <llvm/IR/Module.h>

#include "jit/llvm/emit_context.h"
#include "jit/llvm/emit_nest.h"
#include "kernel/verify.h"
#include "planner/schedule/prefetch.h"

namespace fg::jit {
namespace {

using llvm::Value;

/// Small stages have no loops, so many in a row would form one long basic block. LLVM's scheduler takes
/// quadratic time in a block's length, so a new block starts after this many stages.
constexpr size_t kStagesPerBlock = 12;

llvm::Function* declare_kernel(llvm::Module& module, const std::string& name) {
  llvm::IRBuilder<> types(module.getContext());
  llvm::Type* pointer = types.getPtrTy();
  auto* type = llvm::FunctionType::get(
      types.getInt64Ty(), {pointer, pointer, pointer, types.getInt64Ty(), types.getInt64Ty(), pointer},
      false);
  llvm::Function* function = llvm::Function::Create(type, llvm::Function::ExternalLinkage, name, module);
  function->addFnAttr(llvm::Attribute::NoUnwind);
  unsigned index = 0;
  for (const char* parameter : {"buffers", "scratch", "gemms", "begin", "end", "fault"})
    function->getArg(index++)->setName(parameter);
  return function;
}

void emit_gemm(EmitContext& context, const kernel::Gemm& gemm, size_t depth) {
  if (depth == gemm.loops.size()) {
    context.call_gemm(gemm);
    return;
  }
  const Axis axis = gemm.loops[depth];
  context.loop_if_any(context.builder().getInt64(0), context.trip_count(axis, gemm.limits), 1, nullptr,
                      [&](Value* counter, Value* /*carried*/) {
                        context.set_axis(axis.id, counter);
                        emit_gemm(context, gemm, depth + 1);
                        return nullptr;
                      });
  context.set_axis(axis.id, nullptr);
}

/// Emits the stages of one basic block, starting with stage `first`.
void emit_stages(EmitContext& context, const kernel::Region& region, size_t first,
                 const planner::Prefetches& prefetches) {
  for (size_t index = first; index < std::min(region.stages.size(), first + kStagesPerBlock); ++index) {
    const kernel::Stage& stage = region.stages[index];
    context.begin_stage(stage);
    if (const auto* nest = std::get_if<kernel::Nest>(&stage)) {
      emit_nest(context, *nest, prefetches[index]);
    } else {
      emit_gemm(context, std::get<kernel::Gemm>(stage), 0);
    }
  }
}

void emit_tile(EmitContext& context, const llvm::Function& function, const kernel::Region& region,
               std::span<Value* const> extents, Value* number) {
  llvm::IRBuilderBase& builder = context.builder();
  for (size_t index = region.axes.size(); index-- > 0;) {
    Value* extent = extents[index];
    context.set_axis(region.axes[index].id, index == 0 ? number : builder.CreateURem(number, extent));
    if (index > 0) number = builder.CreateUDiv(number, extent);
  }
  const planner::Prefetches prefetches = planner::plan_prefetches(region, context.target());
  emit_stages(context, region, 0, prefetches);
  for (size_t first = kStagesPerBlock; first < region.stages.size(); first += kStagesPerBlock) {
    // Always true, but LLVM cannot tell, and so keeps the blocks apart.
    context.when(builder.CreateICmpNE(function.getArg(kEnd), builder.getInt64(-first)),
                 [&] { emit_stages(context, region, first, prefetches); });
  }
}

/// Emits a loop over the region's live tiles that lie in the caller's range. Their numbers start at `first`,
/// and the number after the last is returned.
Value* emit_region(EmitContext& context, const llvm::Function& function, const kernel::Region& region,
                   Value* first) {
  llvm::IRBuilderBase& builder = context.builder();
  std::vector<Value*> extents;
  Value* tiles = builder.getInt64(1);
  for (const Axis axis : region.axes)
    tiles = builder.CreateMul(tiles, extents.emplace_back(context.trip_count(axis, region.limits)));
  for (const kernel::Limit& limit : region.limits)
    tiles = builder.CreateSelect(builder.CreateICmpSGT(context.room(limit), builder.getInt64(0)), tiles,
                                 builder.getInt64(0));
  const auto clamped = [&](Parameter bound, llvm::Intrinsic::ID clamp, Value* limit) {
    return builder.CreateBinaryIntrinsic(clamp, builder.CreateSub(function.getArg(bound), first), limit);
  };
  Value* begin = clamped(kBegin, llvm::Intrinsic::smax, builder.getInt64(0));
  Value* end = clamped(kEnd, llvm::Intrinsic::smin, tiles);
  context.loop_if_any(begin, end, 1, nullptr, [&](Value* number, Value* /*carried*/) {
    emit_tile(context, function, region, extents, number);
    return nullptr;
  });
  for (const Axis axis : region.axes) context.set_axis(axis.id, nullptr);
  return builder.CreateAdd(first, tiles);
}

Value* holds(EmitContext& context, const kernel::Condition& condition) {
  const kernel::Buffer buffer{condition.argument, DType::Bool};
  llvm::IRBuilderBase& builder = context.builder();
  Value* flag = builder.CreateLoad(builder.getInt8Ty(), context.base_pointer(buffer));
  return condition.value ? builder.CreateIsNotNull(flag) : builder.CreateIsNull(flag);
}

/// Runs the phase's part of the caller's range, and gives the number after its last live tile.
Value* emit_phase(EmitContext& context, const llvm::Function& function, const kernel::Phase& phase,
                  int64_t first) {
  llvm::IRBuilderBase& builder = context.builder();
  Value* next = builder.getInt64(first);
  if (phase.condition)
    context.return_when(builder.CreateNot(holds(context, *phase.condition)), [&] { return next; });
  for (const kernel::Region& region : phase.regions) next = emit_region(context, function, region, next);
  return next;
}

}  // namespace

void emit_kernel(llvm::Module& module, const std::string& name, const kernel::Kernel& kernel,
                 const kernel::Target& target, const Machine& machine) {
  verify(kernel);
  llvm::Function* function = declare_kernel(module, name);
  const kernel::Target available = target_for(machine);
  EmitContext context(*function, kernel, target, available);
  llvm::IRBuilderBase& builder = context.builder();
  int64_t first = 0;
  for (const kernel::Phase& phase : kernel.phases) {
    const int64_t end = first + phase.tiles();
    context.return_when(builder.CreateICmpSLT(function->getArg(kBegin), builder.getInt64(end)),
                        [&] { return emit_phase(context, *function, phase, first); });
    first = end;
  }
  builder.CreateRet(builder.getInt64(first));
}

}  // namespace fg::jit
