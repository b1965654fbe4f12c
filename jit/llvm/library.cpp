#include "jit/llvm/library.h"

#include <llvm-c/Core.h>
#include <llvm-c/LLJIT.h>

#include <bit>

#include "jit/llvm/llvm_support.h"

namespace fg::jit {

Library::Library() {
  initialize_llvm();
  LLVMOrcLLJITRef jit = nullptr;
  throw_if_failed(LLVMOrcCreateLLJIT(&jit, nullptr));
  jit_.reset(jit, LLVMOrcDisposeLLJIT);
  LLVMOrcDefinitionGeneratorRef vector_math = nullptr;
  throw_if_failed(LLVMOrcCreateDynamicLibrarySearchGeneratorForPath(
      &vector_math, "libmvec.so.1", LLVMOrcLLJITGetGlobalPrefix(jit), nullptr, nullptr));
  LLVMOrcJITDylibAddGenerator(LLVMOrcLLJITGetMainJITDylib(jit), vector_math);
}

void Library::add(const std::string& object) {
  LLVMMemoryBufferRef buffer =
      LLVMCreateMemoryBufferWithMemoryRangeCopy(object.data(), object.size(), "kernel");
  throw_if_failed(LLVMOrcLLJITAddObjectFile(jit_.get(), LLVMOrcLLJITGetMainJITDylib(jit_.get()), buffer));
}

void* Library::address_of(const std::string& name) const {
  LLVMOrcExecutorAddress address = 0;
  throw_if_failed(LLVMOrcLLJITLookup(jit_.get(), &address, name.c_str()));
  return std::bit_cast<void*>(address);
}

}  // namespace fg::jit
