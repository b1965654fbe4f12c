#pragma once

#include <memory>
#include <string>

struct LLVMOrcOpaqueLLJIT;

namespace fg::jit {

/// Object files, linked into this process by ORC. They may call libmvec, and what the process has loaded,
/// such as libm. Their code lives as long as any copy of the library.
class Library {
 public:
  Library();

  void add(const std::string& object);

  template <typename FunctionPointer>
  FunctionPointer find(const std::string& name) const {
    return reinterpret_cast<FunctionPointer>(address_of(name));
  }

 private:
  void* address_of(const std::string& name) const;

  std::shared_ptr<LLVMOrcOpaqueLLJIT> jit_;
};

}  // namespace fg::jit
