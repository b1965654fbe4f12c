#include "fuzzer.h"
#include "import/onnx/onnx.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  return fg::fuzz::feed(data, size, [](const fg::SharedBytes& file) {
    // No folder can have this name, so external data is never found.
    fg::fuzz::touch(fg::parse_onnx_tensor(file.text(), "/dev/null/tensor.pb"));
  });
}
