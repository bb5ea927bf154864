// run_stand_in LIBRARY
#include <dlfcn.h>

int main(int count, char **arguments) { ((void (*)(void))dlsym(dlopen(arguments[1], RTLD_NOW), "run_stand_in"))(); }
