#include "fuzzer.h"
#include "import/mnn/mnn.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  return fg::fuzz::feed(data, size, [](const fg::SharedBytes& file) {
    // The model doubles as its own file of weights.
    fg::fuzz::touch(fg::parse_mnn(file, [&] { return file; }, {}, fg::MissingWeights::Randomize));
  });
}
