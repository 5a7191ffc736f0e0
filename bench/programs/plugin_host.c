// Runs recording.c, built as plugin.so, from a program that knows nothing of flightrec.
#include <dlfcn.h>

int main(int argc, char **argv)
{
    void *plugin = argc == 4 ? dlopen("./plugin.so", RTLD_NOW) : 0;
    return plugin ? ((int (*)(char **))dlsym(plugin, "measure"))(argv) : 2;
}
