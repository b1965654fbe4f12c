// One web page about a model, which needs no network: where its time goes, a roofline, and its fusion sets.
#pragma once

#include "inspect/bench.h"

namespace fg::inspect {

/// Profiles the model, and writes the page to the job's output.
void write_report(BenchJob job);

}  // namespace fg::inspect
