/* Runs ./trees.so on rows from standard input, so that qemu can check another architecture's library. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static double table[ROWS][COLUMNS], answers[OUTPUTS][ROWS];

int main(void) {
  void *library = dlopen("./trees.so", RTLD_NOW);
  if (!library || fread(table, sizeof table, 1, stdin) != 1) return 1;
  const int64_t *shape = dlsym(library, "rackcast_shape");
  void (*predict)(void *, int64_t, int64_t, int64_t, void *, void *) = dlsym(library, "rackcast_predict");
  predict(table, ROWS, sizeof table[0], sizeof table[0][0], answers, malloc(shape[2]));
  return fwrite(answers, sizeof answers, 1, stdout) != 1;
}
