#include "jit/cache/fingerprint.h"

#include <llvm-c/Core.h>
#include <llvm-c/blake3.h>

#include <array>
#include <tuple>

#include "support/encode.h"

namespace fg::jit {

/// Returns a digest of this compiler's source, which the build generates. It keeps a changed compiler from
/// using machine code that an older one has cached.
const char* source_digest();

namespace {

struct Rules {
  static auto parts(const std::same_as<Size> auto& size) { return to_string(size); }
  static auto parts(const Affine& index) { return std::tuple(index.offset(), index.terms()); }
};

}  // namespace

std::string digest(std::string_view bytes) {
  llvm_blake3_hasher hasher;
  llvm_blake3_hasher_init(&hasher);
  llvm_blake3_hasher_update(&hasher, bytes.data(), bytes.size());
  std::array<uint8_t, kDigestLength / 2> sum{};
  llvm_blake3_hasher_finalize(&hasher, sum.data(), sum.size());
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const uint8_t byte : sum) text += {kDigits[byte / 16], kDigits[byte % 16]};
  return text;
}

std::string fingerprint(const kernel::Kernel& kernel, const kernel::Target& target, const Machine& machine) {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned patch = 0;
  LLVMGetVersion(&major, &minor, &patch);
  return digest(encode_structure<Rules>(std::string_view(source_digest()), major, minor, patch, machine,
                                        target, kernel));
}

std::string fingerprint(std::string_view text, const kernel::Target& target) {
  return digest(encode_structure<Rules>(std::string_view(source_digest()), target, text));
}

}  // namespace fg::jit
