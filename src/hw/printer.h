/* The command formats as text. Each function appends whole lines. */
#pragma once

#include "hw/channel.h"

#include <glib.h>

/* NULL for a method that the device does not know. */
const char *method_name(unsigned subchannel, unsigned method);

void print_gp_entry(GpEntry entry, GString *text);

/* A line for each word, but for an inline QMD, which is shown by its fields. Any words are safe. */
void print_pushbuffer(const uint32_t *words, size_t count, GString *text);

/* These two leave out the fields that are zero. */
void print_qmd(const uint32_t *qmd, GString *text);
void print_bank0(const uint32_t *bank, GString *text);
