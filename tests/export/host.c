// Uses two exported models of `y = x · W`, and checks that its own process is left as it was.
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "by-three.h"
#include "twice.h"

static void require(int holds, const char* rule) {
  if (holds) return;
  puts(rule);
  exit(1);
}

static void succeed(const char* error) { require(error == NULL, error); }

static void run_both(const twice_model* twice, const by_three_model* by_three) {
  static float x[TWICE_INPUT_0_ELEMENTS], y[TWICE_OUTPUT_0_ELEMENTS], z[BY_THREE_OUTPUT_0_ELEMENTS];
  for (int index = 0; index < TWICE_INPUT_0_ELEMENTS; ++index) x[index] = 1;
  succeed(twice_run(twice, (const void*[]){x}, (void*[]){y}));
  succeed(by_three_run(by_three, (const void*[]){y}, (void*[]){z}));
  for (int index = 0; index < BY_THREE_OUTPUT_0_ELEMENTS; ++index)
    require(z[index] == 2 * 128 * 3 * 128, "each model runs its own code");
}

int main(void) {
  twice_model* twice = NULL;
  by_three_model* by_three = NULL;
  require(twice_open(-1, &twice) != NULL, "a negative number of threads is refused");
  require(twice_run(twice, NULL, NULL) != NULL, "a model that is not open is refused");
  succeed(twice_open(2, &twice));
  succeed(by_three_open(0, &by_three));
  require(twice_run(twice, (const void*[]){NULL}, NULL) != NULL, "a missing tensor is refused");
  run_both(twice, by_three);
  require(getenv("OMP_PROC_BIND") == NULL, "the environment is kept");

  const pid_t child = fork();
  run_both(twice, by_three);
  twice_close(twice);
  by_three_close(by_three);
  if (child == 0) _exit(0);
  int status = 1;
  require(waitpid(child, &status, 0) == child && status == 0, "the child of a fork runs both");
  twice_close(NULL);
  require(getchar() == 'x', "standard input is kept");
  return 0;
}
