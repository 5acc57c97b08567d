/* A kernel's inputs, and the check of its result. */
#pragma once

#include "cases.h"

size_t data_size(Data data);

/* The same on every run. */
void data_fill(Data data, void *bytes);

/* Saves the result in the file, or compares it with what another backend saved there. */
bool data_agrees(Data data, const void *result, const char *path);
