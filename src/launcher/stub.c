#include "launcher/stub.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char runtime_path[PATH_MAX];
static char driver_path[PATH_MAX];
static int folder_length; /* with its last slash */

bool stub_locate(void)
{
    Dl_info self;
    const char *slash = dladdr(runtime_path, &self) ? strrchr(self.dli_fname, '/') : NULL;
    if (!slash) {
        return false;
    }
    folder_length = (int)(slash + 1 - self.dli_fname);
    snprintf(runtime_path, PATH_MAX, "%.*slibcudart.so.13", folder_length, self.dli_fname);
    snprintf(driver_path, PATH_MAX, "%.*slibcuda.so.1", folder_length, self.dli_fname);
    return true;
}

const char *stub_runtime_path(void)
{
    return runtime_path;
}

const char *stub_driver_path(void)
{
    return driver_path;
}

bool stub_owns(const char *path)
{
    return strncmp(path, runtime_path, folder_length) == 0;
}

void stub_tell(const char *format, ...)
{
    char line[PATH_MAX + 512] = "glassgpu: ";
    size_t length = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length, format, arguments);
    va_end(arguments);
    length = strlen(line);
    line[length] = '\n';
    if (write(STDERR_FILENO, line, length + 1) < 0) {
        return; /* there is nowhere else to say it */
    }
}
