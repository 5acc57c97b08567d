/* C++ names as people read them. */
#pragma once

/* A string to free: the readable name, or a copy of a name that is not mangled. */
char *demangle(const char *name);
