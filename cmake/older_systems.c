/* Stand-ins for the only two functions that would tie the wheel to Debian 12's own glibc and libstdc++. The
 * linker's
 * --wrap sends calls here. */
#include <stdint.h>
#include <sys/random.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming) */

/* glibc has this from 2.36. LLVM uses it to name temporary files. */
uint32_t __wrap_arc4random(void) {
  uint32_t bits = 0;
  while (getrandom(&bits, sizeof(bits), 0) < 0) continue;
  return bits;
}

/* GCC 12 gave std::condition_variable::wait a new version, which differs only for a thread that is cancelled.
 * Conda's Python often has the libstdc++ of GCC 11. */
void older_wait(void* condition, void* lock);
__asm__(".symver older_wait, _ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE@GLIBCXX_3.4.11");

void __wrap__ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE(void* condition, void* lock) {
  older_wait(condition, lock);
}

/* NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming) */
