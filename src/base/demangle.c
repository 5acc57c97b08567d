#include "base/demangle.h"

#include <glib.h>

/* libstdc++ has it, but declares it only for C++. */
char *__cxa_demangle(const char *name, char *buffer, size_t *length, int *status);

char *demangle(const char *name)
{
    /* Without the prefix, a kernel named "f" would read as the type "float". */
    char *readable = g_str_has_prefix(name, "_Z") ? __cxa_demangle(name, NULL, NULL, NULL) : NULL;
    return readable ? readable : g_strdup(name);
}
