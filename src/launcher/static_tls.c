#include "launcher/static_tls.h"

#include "launcher/libc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define VARIABLE "GLIBC_TUNABLES"
#define TUNABLE "glibc.rtld.optional_static_tls="

enum {
    DEFAULT_ROOM = 512,
    SPARE_ROOM = 512, /* glibc keeps more than this besides */
};

static bool needs_static_tls(const Elf64_Dyn *dynamic)
{
    for (; dynamic->d_tag != DT_NULL; dynamic++) {
        if (dynamic->d_tag == DT_FLAGS) {
            return dynamic->d_un.d_val & DF_STATIC_TLS;
        }
    }
    return false;
}

/* The last setting counts. */
static size_t granted_room(const char *tunables)
{
    size_t room = DEFAULT_ROOM;
    while (tunables && (tunables = strstr(tunables, TUNABLE))) {
        room = 0;
        for (tunables += strlen(TUNABLE); *tunables >= '0' && *tunables <= '9'; tunables++) {
            room = room * 10 + (size_t)(*tunables - '0');
        }
    }
    return room;
}

static void restart(const char *program, const char *tunables, size_t room)
{
    char setting[(tunables ? strlen(tunables) : 0) + 100];
    snprintf(setting, sizeof setting, VARIABLE "=%s%s" TUNABLE "%zu", tunables ? tunables : "",
             tunables ? ":" : "", room);
    size_t count = 0;
    while (environ[count]) {
        count++;
    }
    char *environment[count + 2];
    char **next = environment;
    for (size_t i = 0; i < count; i++) {
        if (strncmp(environ[i], VARIABLE "=", strlen(VARIABLE "=")) != 0) {
            *next++ = environ[i];
        }
    }
    next[0] = setting;
    next[1] = NULL;
    execve(program, libc_arguments, environment);
    execve("/proc/self/exe", libc_arguments, environment); /* a program whose file has no name */
}

void make_room_for_tls(const HostFile *library, const Elf64_Dyn *dynamic, const char *program)
{
    static size_t needed;
    const Elf64_Phdr *tls = host_file_segment(library, PT_TLS);
    if (!tls || !needs_static_tls(dynamic)) {
        return;
    }
    needed += tls->p_memsz + tls->p_align;
    const char *tunables = getenv(VARIABLE);
    if (needed > SPARE_ROOM && needed - SPARE_ROOM > granted_room(tunables)) {
        restart(program, tunables, needed + DEFAULT_ROOM);
    }
}
