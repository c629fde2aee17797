/* dropin_host MODULE [DOCTEST-OPTION...] runs the test cases in a module. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char** argv) {
  void* module = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
  if (module == NULL) {
    fprintf(stderr, "cannot open the module: %s\n", dlerror());
    return 2;
  }
  int (*run_cases)(int, char**) = (int (*)(int, char**))dlsym(module, "run_cases");
  return run_cases(argc - 1, argv + 1);
}
