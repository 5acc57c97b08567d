/* libc.c defines the standard functions that the stub calls; the linker finds any that it lacks. */
#pragma once

extern char **libc_arguments;
