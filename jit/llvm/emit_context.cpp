#include "jit/llvm/emit_context.h"

#include <algorithm>

namespace fg::jit {
namespace {

llvm::Value* emit_operation(llvm::IRBuilderBase& builder, Size::Operation operation, llvm::Value* a,
                            llvm::Value* b) {
  using enum Size::Operation;
  if (operation == Sum) return builder.CreateAdd(a, b);
  if (operation == Product) return builder.CreateMul(a, b);
  if (operation != Quotient)
    return builder.CreateBinaryIntrinsic(operation == Minimum ? llvm::Intrinsic::smin : llvm::Intrinsic::smax,
                                         a, b);
  llvm::Value* zero = builder.getInt64(0);
  llvm::Value* is_positive = builder.CreateICmpSGT(b, zero);
  llvm::Value* divisor = builder.CreateSelect(is_positive, b, builder.getInt64(1));
  llvm::Value* was_rounded_up = builder.CreateICmpSLT(builder.CreateSRem(a, divisor), zero);
  llvm::Value* quotient =
      builder.CreateSub(builder.CreateSDiv(a, divisor), builder.CreateZExt(was_rounded_up, a->getType()));
  return builder.CreateSelect(is_positive, quotient, zero);
}

}  // namespace

llvm::Type* register_type(llvm::IRBuilderBase& builder, DType dtype) {
  return dtype == DType::Bool ? builder.getInt1Ty() : memory_type(builder, dtype);
}

llvm::Type* memory_type(llvm::IRBuilderBase& builder, DType dtype) {
  if (dtype == DType::F32) return builder.getFloatTy();
  if (dtype == DType::F64) return builder.getDoubleTy();
  return builder.getIntNTy(8 * size_of(dtype));
}

llvm::Constant* constant_of(llvm::IRBuilderBase& builder, kernel::Literal literal, DType dtype) {
  llvm::Type* type = register_type(builder, dtype);
  return llvm::ConstantExpr::getBitCast(builder.getIntN(type->getScalarSizeInBits(), literal.bits), type);
}

unsigned width_of(const llvm::Value* value) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return vector != nullptr ? vector->getNumElements() : 0;
}

llvm::Value* spread(llvm::IRBuilderBase& builder, llvm::Value* value, unsigned width) {
  return width == 0 || width_of(value) > 0 ? value : builder.CreateVectorSplat(width, value);
}

EmitContext::EmitContext(llvm::Function& function, const kernel::Kernel& kernel, const kernel::Target& target,
                         const kernel::Target& machine)
    : function_(&function),
      kernel_(&kernel),
      target_(&target),
      machine_(&machine),
      builder_(new_block("entry")) {
  // The entry block is kept for what `at_entry` adds.
  llvm::BasicBlock* start = new_block("start");
  builder_.CreateBr(start);
  builder_.SetInsertPoint(start);
}

llvm::Value* EmitContext::loop(llvm::Value* begin, llvm::Value* end, int64_t step, llvm::Value* carried,
                               LoopBody body) {
  auto* first = llvm::dyn_cast<llvm::ConstantInt>(begin);
  if (first != nullptr && end == builder_.getInt64(first->getSExtValue() + step)) return body(begin, carried);

  llvm::BasicBlock* before = builder_.GetInsertBlock();
  llvm::BasicBlock* head = new_block("loop");
  builder_.CreateBr(head);
  builder_.SetInsertPoint(head);
  llvm::PHINode* counter = builder_.CreatePHI(begin->getType(), 2);
  llvm::PHINode* current = carried != nullptr ? builder_.CreatePHI(carried->getType(), 2) : nullptr;
  llvm::Value* result = body(counter, current);
  llvm::Value* next = builder_.CreateAdd(counter, builder_.getInt64(step), "", true, true);
  counter->addIncoming(begin, before);
  counter->addIncoming(next, builder_.GetInsertBlock());
  if (current != nullptr) {
    current->addIncoming(carried, before);
    current->addIncoming(result, builder_.GetInsertBlock());
  }
  llvm::BasicBlock* after = new_block("done");
  builder_.CreateCondBr(builder_.CreateICmpNE(next, end), head, after);
  builder_.SetInsertPoint(after);
  return result;
}

llvm::Value* EmitContext::loop_if_any(llvm::Value* begin, llvm::Value* end, int64_t step,
                                      llvm::Value* carried, LoopBody body) {
  llvm::Value* runs = builder_.CreateICmpSLT(begin, end);
  if (const auto* known = llvm::dyn_cast<llvm::ConstantInt>(runs))
    return known->isOne() ? loop(begin, end, step, carried, body) : carried;
  llvm::BasicBlock* skipped = builder_.GetInsertBlock();
  llvm::BasicBlock* finished = nullptr;
  llvm::Value* result = nullptr;
  when(runs, [&] {
    result = loop(begin, end, step, carried, body);
    finished = builder_.GetInsertBlock();
  });
  if (carried == nullptr) return nullptr;
  llvm::PHINode* either = builder_.CreatePHI(carried->getType(), 2);
  either->addIncoming(carried, skipped);
  either->addIncoming(result, finished);
  return either;
}

void EmitContext::when(llvm::Value* condition, llvm::function_ref<void()> body) {
  llvm::BasicBlock* then = new_block("then");
  llvm::BasicBlock* after = new_block("after");
  builder_.CreateCondBr(condition, then, after);
  builder_.SetInsertPoint(then);
  body();
  builder_.CreateBr(after);
  after->moveAfter(builder_.GetInsertBlock());
  builder_.SetInsertPoint(after);
}

void EmitContext::return_when(llvm::Value* condition, llvm::function_ref<llvm::Value*()> body) {
  llvm::BasicBlock* then = new_block("then");
  llvm::BasicBlock* otherwise = new_block("otherwise");
  builder_.CreateCondBr(condition, then, otherwise);
  builder_.SetInsertPoint(then);
  builder_.CreateRet(body());
  otherwise->moveAfter(builder_.GetInsertBlock());
  builder_.SetInsertPoint(otherwise);
}

void EmitContext::set_axis(AxisId axis, llvm::Value* value) {
  axes_[axis] = value;
  pointers_.clear();
}

llvm::Value* EmitContext::index(const Affine& index) {
  llvm::Value* sum = builder_.getInt64(index.offset());
  for (const auto& [axis, stride] : index.terms()) {
    const auto value = axes_.find(axis.id);
    if (value == axes_.end() || value->second == nullptr) continue;
    llvm::Value* term =
        stride == 1 ? value->second : builder_.CreateNSWMul(value->second, builder_.getInt64(stride));
    sum = sum == builder_.getInt64(0) ? term : builder_.CreateNSWAdd(sum, term);
  }
  return sum;
}

llvm::Value* EmitContext::size(const Size& size) {
  llvm::Value*& value = sizes_[to_string(size)];
  if (value != nullptr) return value;
  llvm::IRBuilder<> entry = at_entry();
  const auto symbol = [&](size_t index) -> llvm::Value* {
    llvm::Value* slot = entry.CreateConstGEP1_64(entry.getPtrTy(), function_->getArg(kBuffers),
                                                 kernel_->arguments.size() + 1);
    return entry.CreateLoad(
        entry.getInt64Ty(),
        entry.CreateConstGEP1_64(entry.getInt64Ty(), entry.CreateLoad(entry.getPtrTy(), slot), index));
  };
  return value = size.fold<llvm::Value*>([&](int64_t number) { return entry.getInt64(number); }, symbol,
                                         [&](Size::Operation operation, llvm::Value* a, llvm::Value* b) {
                                           return emit_operation(entry, operation, a, b);
                                         });
}

llvm::Value* EmitContext::room(const kernel::Limit& limit) {
  return builder_.CreateSub(size(limit.bound), index(limit.index));
}

llvm::Value* EmitContext::trip_count(Axis axis, std::span<const kernel::Limit> limits) {
  llvm::Value* count = builder_.getInt64(axis.extent);
  for (const kernel::Limit& limit : limits) {
    const int64_t stride = axis.extent > 1 ? limit.index.stride(axis.id) : 0;
    if (stride == 0) continue;
    llvm::Value* left =
        builder_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, room(limit), builder_.getInt64(0));
    llvm::Value* steps = builder_.CreateUDiv(builder_.CreateAdd(left, builder_.getInt64(stride - 1)),
                                             builder_.getInt64(stride));
    count = builder_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, count, steps);
  }
  return count;
}

void EmitContext::begin_stage(const kernel::Stage& stage) {
  bases_.clear();
  pointers_.clear();
  kernel::for_each_address(
      stage, [&](const kernel::Address& address, bool /*written*/) { use_buffer(address.buffer); });
}

void EmitContext::use_buffer(const kernel::Buffer& buffer) {
  if (!bases_.contains(buffer)) bases_[buffer] = base_pointer(buffer);
}

llvm::Value* EmitContext::pointer(const kernel::Address& address) {
  llvm::Type* element = memory_type(builder_, address.buffer.dtype);
  const int64_t offset = address.index.offset();
  kernel::Address moving = address;
  moving.index.add(-offset);
  llvm::Value*& start = pointers_[moving];
  if (start == nullptr) start = builder_.CreateGEP(element, bases_.at(address.buffer), index(moving.index));
  return offset == 0 ? start : builder_.CreateGEP(element, start, builder_.getInt64(offset));
}

void EmitContext::call_gemm(const kernel::Gemm& gemm) {
  llvm::Type* pointer_type = builder_.getPtrTy();
  auto* type = llvm::FunctionType::get(builder_.getVoidTy(), std::vector(5, pointer_type), false);
  llvm::Value* entry = table_entry(function_->getArg(kGemms),
                                   std::ranges::find(kernel_->gemms, gemm.shape) - kernel_->gemms.begin());
  builder_.CreateCall(type, table_entry(entry, 0),
                      {entry, pointer(gemm.a), pointer(gemm.b), pointer(gemm.c), live_counts(gemm)});
}

llvm::Value* EmitContext::live_counts(const kernel::Gemm& gemm) {
  const std::vector<Axis>& axes = gemm.matrix_axes;
  if (axes.empty()) return llvm::ConstantPointerNull::get(builder_.getPtrTy());
  llvm::Type* type = builder_.getInt64Ty();
  llvm::Value* counts = at_entry().CreateAlloca(type, builder_.getInt64(axes.size()));
  for (size_t index = 0; index < axes.size(); ++index)
    builder_.CreateStore(trip_count(axes[index], gemm.limits),
                         builder_.CreateConstGEP1_64(type, counts, index));
  return counts;
}

void EmitContext::raise_fault(int32_t fault) {
  builder_.CreateAlignedStore(builder_.getInt32(fault), function_->getArg(kFault), llvm::Align(4))
      ->setAtomic(llvm::AtomicOrdering::Monotonic);
}

llvm::Value* EmitContext::table_entry(llvm::Value* table, int64_t index) {
  return builder_.CreateLoad(builder_.getPtrTy(),
                             builder_.CreateConstGEP1_64(builder_.getPtrTy(), table, index));
}

llvm::Value* EmitContext::base_pointer(const kernel::Buffer& buffer) {
  if (const auto* argument = std::get_if<kernel::ArgumentId>(&buffer.location))
    return table_entry(function_->getArg(kBuffers), static_cast<int64_t>(*argument));
  const auto past = [&](llvm::Value* start, auto offset) {
    return builder_.CreateConstGEP1_64(builder_.getInt8Ty(), start, static_cast<uint64_t>(offset));
  };
  if (const auto* offset = std::get_if<kernel::ScratchOffset>(&buffer.location))
    return past(function_->getArg(kScratch), *offset);
  return past(table_entry(function_->getArg(kBuffers), std::ssize(kernel_->arguments)),
              std::get<kernel::SharedOffset>(buffer.location));
}

llvm::IRBuilder<> EmitContext::at_entry() const {
  return llvm::IRBuilder<>(function_->getEntryBlock().getTerminator());
}

llvm::BasicBlock* EmitContext::new_block(const char* name) {
  return llvm::BasicBlock::Create(function_->getContext(), name, function_);
}

}  // namespace fg::jit
