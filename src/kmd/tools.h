/* Attaches the tool that the command asked for. */
#pragma once

#include "base/settings.h"
#include "hw/description.h"

/* Does nothing under `glassgpu run`. The tool may change the settings. */
bool tools_attach(const GpuDescription *gpu, Settings *settings, GError **error);
