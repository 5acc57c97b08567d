/* What the parts of the stub share. It has a libc of its own, and uses no heap and no stdio. */
#pragma once

#include <stdbool.h>

/* Finds our libraries, which lie beside the stub. */
bool stub_locate(void);
const char *stub_runtime_path(void);
const char *stub_driver_path(void);
bool stub_owns(const char *path);

/* As tell_user does. */
void stub_tell(const char *format, ...) __attribute__((format(printf, 1, 2)));
