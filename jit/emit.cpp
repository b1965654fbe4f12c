#include "jit/emit.h"

#include <llvm/IR/Module.h>

#include "jit/emit_context.h"
#include "jit/emit_nest.h"

namespace fg::jit {
namespace {

using llvm::Value;

llvm::Function* declare_kernel(llvm::Module& module, const std::string& name) {
  llvm::IRBuilder<> types(module.getContext());
  llvm::Type* pointer = types.getPtrTy();
  auto* type = llvm::FunctionType::get(
      types.getVoidTy(), {pointer, pointer, pointer, types.getInt64Ty(), types.getInt64Ty(), pointer}, false);
  llvm::Function* function = llvm::Function::Create(type, llvm::Function::ExternalLinkage, name, module);
  function->addFnAttr(llvm::Attribute::NoUnwind);
  unsigned place = 0;
  for (const char* parameter : {"buffers", "scratch", "gemms", "begin", "end", "fault"})
    function->getArg(place++)->setName(parameter);
  return function;
}

void emit_gemm(EmitContext& context, const kernel::Gemm& gemm, size_t depth) {
  if (depth == gemm.loops.size()) {
    context.call_gemm(gemm);
    return;
  }
  const Axis axis = gemm.loops[depth];
  context.loop(context.builder().getInt64(0), context.builder().getInt64(axis.extent), 1, nullptr,
               [&](Value* counter, Value* /*carried*/) {
                 context.set_axis(axis.id, counter);
                 emit_gemm(context, gemm, depth + 1);
                 return nullptr;
               });
}

void emit_tile(EmitContext& context, const kernel::Region& region, Value* number) {
  llvm::IRBuilderBase& builder = context.builder();
  for (size_t place = region.axes.size(); place-- > 0;) {
    Value* extent = builder.getInt64(region.axes[place].extent);
    context.set_axis(region.axes[place].id, place == 0 ? number : builder.CreateURem(number, extent));
    if (place > 0) number = builder.CreateUDiv(number, extent);
  }
  for (const kernel::Stage& stage : region.stages) {
    context.begin_stage(stage);
    if (const auto* nest = std::get_if<kernel::Nest>(&stage)) {
      emit_nest(context, *nest);
    } else {
      emit_gemm(context, std::get<kernel::Gemm>(stage), 0);
    }
  }
}

/// Runs those of the region's tiles, the kernel's `first` and on, that lie in the caller's range.
void emit_region(EmitContext& context, const llvm::Function& function, const kernel::Region& region,
                 int64_t first) {
  llvm::IRBuilderBase& builder = context.builder();
  const auto clamped = [&](Parameter bound, llvm::Intrinsic::ID clamp, int64_t limit) {
    return builder.CreateBinaryIntrinsic(
        clamp, builder.CreateSub(function.getArg(bound), builder.getInt64(first)), builder.getInt64(limit));
  };
  Value* begin = clamped(kBegin, llvm::Intrinsic::smax, 0);
  Value* end = clamped(kEnd, llvm::Intrinsic::smin, region.tiles());
  context.when(builder.CreateICmpSLT(begin, end), [&] {
    context.loop(begin, end, 1, nullptr, [&](Value* number, Value* /*carried*/) {
      emit_tile(context, region, number);
      return nullptr;
    });
  });
}

}  // namespace

void emit_kernel(llvm::Module& module, const std::string& name, const kernel::Kernel& kernel,
                 const kernel::Target& target) {
  llvm::Function* function = declare_kernel(module, name);
  EmitContext context(*function, kernel, target);
  int64_t first = 0;
  for (const kernel::Phase& phase : kernel.phases) {
    for (const kernel::Region& region : phase.regions) {
      emit_region(context, *function, region, first);
      first += region.tiles();
    }
  }
  context.builder().CreateRetVoid();
}

}  // namespace fg::jit
