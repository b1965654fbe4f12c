// What generated code and the runtime agree on.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fg::runtime {

/// A batch-reduce GEMM, ready to run. Generated code knows only this first field of it.
struct GemmEntry {
  void (*call)(const GemmEntry* self, const std::byte* a, const std::byte* b, std::byte* c);
};

/// Runs the tiles `[begin, end)` of one phase. Tiles are numbered through all phases of the kernel.
/// `buffers` holds the inputs, the outputs, and last the scratch that phases share. `scratch` is the
/// thread's own. Both kinds of scratch are aligned to 64 bytes. A failed index check stores its number, from
/// 1, in `fault`.
using KernelFunction = void (*)(void* const* buffers, std::byte* scratch, const GemmEntry* const* gemms,
                                int64_t begin, int64_t end, int32_t* fault);

}  // namespace fg::runtime
