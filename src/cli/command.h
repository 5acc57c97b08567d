/* What the commands of `glassgpu` share. */
#pragma once

#include "base/error.h"

enum {
    EXIT_FINDINGS = 1,
    EXIT_REFUSED = 2, /* a wrong command line or a refused input file */
};

/* Prints the error and returns EXIT_REFUSED. */
int command_refuse(const GError *error);

/* Each takes its own name as argv[0] and returns the exit status. */
int command_run(int argc, char **argv);
int command_trace(int argc, char **argv);
int command_inspect(int argc, char **argv);
int command_check(int argc, char **argv);
int command_profile(int argc, char **argv);
int command_gpus(int argc, char **argv);
int command_dma(int argc, char **argv);
int command_npu(int argc, char **argv);
int command_tiny(int argc, char **argv);
