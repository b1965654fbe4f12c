#include "import/running_total.h"

namespace fg::importer {

Term running_total(Reducer reducer, Term x, int64_t axis, RunningTotalForm form) {
  return scan(x, {reducer, resolve_axis(axis, x.rank()), form.is_reversed, form.is_exclusive});
}

}  // namespace fg::importer
