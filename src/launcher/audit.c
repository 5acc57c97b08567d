/*
 * The stub that `glassgpu run` names in LD_AUDIT; see rtld-audit(7). Unlike a preloaded library it
 * hears of each object before any of that object's code runs, can overrule an RPATH or a full
 * path, and is invisible to the program's own symbols, sanitizers included.
 */
#include "launcher/line_info.h"
#include "launcher/static_tls.h"
#include "launcher/stub.h"
#include "launcher/takeover.h"

#include <link.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

/* An object's cookie is the address of its link map, and this bit once it has been examined. */
enum {
    EXAMINED = 1
};

static bool started; /* the libraries that the program links are all loaded */

/* With no AT_BASE the loader itself was the command, and the kernel knows only of that. */
static const char *program_path(void)
{
    return getauxval(AT_BASE) ? "/proc/self/exe" : (const char *)getauxval(AT_EXECFN);
}

static const char *program_name(void)
{
    static char name[PATH_MAX];
    if (!name[0] && getauxval(AT_BASE) && readlink(program_path(), name, sizeof name - 1) < 0) {
        name[0] = '\0';
    }
    return name[0] ? name : program_path();
}

static const char *name_of(const struct link_map *object)
{
    return object->l_name[0] ? object->l_name : program_name();
}

/* Fails too if the path has come to name a different file. */
static bool open_object(HostFile *file, const struct link_map *object)
{
    if (!host_file_open(file, object->l_name[0] ? object->l_name : program_path())) {
        return false;
    }
    const Elf64_Phdr *dynamic = host_file_segment(file, PT_DYNAMIC);
    if (dynamic && object->l_addr + dynamic->p_vaddr == (uintptr_t)object->l_ld) {
        return true;
    }
    host_file_close(file);
    return false;
}

/* Their users cannot rebuild them. */
static bool is_closed_library(const char *path)
{
    static const char *const stems[] = {"libcublas",   "libcudnn",    "libcufft",    "libcurand",
                                        "libcusolver", "libcusparse", "libcutensor", "libnpp",
                                        "libnvjpeg",   "libcupti",    "libcudss",    "libnvinfer"};
    for (size_t i = 0; i < sizeof stems / sizeof *stems; i++) {
        if (strncmp(stub_file_name(path), stems[i], strlen(stems[i])) == 0) {
            return true;
        }
    }
    return false;
}

/*
 * A runtime that we did not take over shows itself by looking for the driver. Waiting until then
 * keeps us quiet about libraries that are linked and never used.
 */
static void report_missed_runtime(uintptr_t *cookie)
{
    uintptr_t before = __atomic_fetch_or(cookie, EXAMINED, __ATOMIC_RELAXED);
    const struct link_map *object = (const struct link_map *)before;
    HostFile file;
    if (before & EXAMINED || stub_owns(object->l_name)) {
        return;
    }
    /* Some of them, such as cuFFT, go to the driver with no runtime. */
    if (is_closed_library(object->l_name)) {
        stub_tell("%s is one of NVIDIA's closed libraries, which are not supported; its calls will "
                  "fail",
                  object->l_name);
        return;
    }
    if (!open_object(&file, object)) {
        stub_tell("cannot read %s; if it holds a static CUDA runtime, its CUDA calls will fail",
                  name_of(object));
        return;
    }
    RuntimeKind runtime = host_file_runtime(&file);
    host_file_close(&file);
    static const char stripped[] = "is stripped and holds a static CUDA runtime; rebuild it with "
                                   "-cudart shared, or do not strip it";
    static const char not_taken[] =
        "holds a static CUDA runtime that we could not take over; rebuild it with -cudart shared";
    static const char *const reports[] = {
        [RUNTIME_STRIPPED] = stripped,
        [RUNTIME_OLD] = "holds the runtime of CUDA 11 or older; rebuild with CUDA 13 or 12",
        [RUNTIME_12] = not_taken,
        [RUNTIME_13] = not_taken,
    };
    if (runtime != RUNTIME_NONE) {
        stub_tell("CUDA calls will fail: %s %s", name_of(object), reports[runtime]);
    }
}

/* Every runtime opens the driver, and few other libraries open anything. A program may define
 * dlopen itself, as one with a static sanitizer does. */
static RuntimeKind runtime_in(const HostFile *file, const struct link_map *object)
{
    bool may_hold = !object->l_name[0] || host_file_dynamic_symbol(file, "dlopen", false);
    return may_hold && host_file_names_runtime(file) ? host_file_runtime(file) : RUNTIME_NONE;
}

/* True for libcuda.so, libcuda.so.1 and libcuda.so.580.65, given "libcuda.so" and "". */
static bool is_library(const char *path, const char *stem, const char *version)
{
    const char *rest = stub_file_name(path);
    if (strncmp(rest, stem, strlen(stem)) != 0) {
        return false;
    }
    rest += strlen(stem);
    size_t length = strlen(version);
    return !rest[0] ||
           (strncmp(rest, version, length) == 0 && (!rest[length] || rest[length] == '.'));
}

/* Our own in the place of one of NVIDIA's; a name with no version gets the first that fits. */
static const char *substitute(const char *name)
{
    static const struct {
        const char *stem, *version;
    } ours[] = {
        {"libcublas.so", ".13"},   {"libcublas.so", ".12"},   {"libcublasLt.so", ".13"},
        {"libcublasLt.so", ".12"}, {"libnvidia-ml.so", ".1"},
    };
    for (size_t i = 0; i < sizeof ours / sizeof *ours; i++) {
        if (is_library(name, ours[i].stem, ours[i].version)) {
            return stub_library_path(ours[i].stem, ours[i].version);
        }
    }
    return name;
}

EXPORTED unsigned la_version(unsigned version)
{
    if (!stub_locate()) {
        return 0;
    }
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

EXPORTED void la_activity(uintptr_t *cookie, unsigned flag)
{
    (void)cookie;
    started |= flag == LA_ACT_CONSISTENT;
}

EXPORTED char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag)
{
    /* A path with no version may lead to either release. That file is loaded and taken over. */
    bool versioned = strcmp(stub_file_name(name), "libcudart.so") != 0;
    if (flag == LA_SER_ORIG && (versioned || stub_file_name(name) == name)) {
        if (is_library(name, "libcudart.so", ".13")) {
            return (char *)stub_runtime_path(RUNTIME_13);
        }
        if (is_library(name, "libcudart.so", ".12")) {
            return (char *)stub_runtime_path(RUNTIME_12);
        }
    }
    if (flag == LA_SER_ORIG && is_library(name, "libcuda.so", "")) {
        report_missed_runtime(cookie);
        return (char *)stub_driver_path();
    }
    return (char *)(flag == LA_SER_ORIG ? substitute(name) : name);
}

EXPORTED unsigned la_objopen(struct link_map *map, Lmid_t lmid, uintptr_t *cookie)
{
    *cookie = (uintptr_t)map;
    if (stub_owns(map->l_name)) {
        return LA_FLG_BINDTO;
    }
    HostFile file;
    if (open_object(&file, map)) {
        if (!started && map->l_name[0]) {
            make_room_for_tls(&file, map->l_ld, program_name());
        }
        if (lmid == LM_ID_BASE && strcmp(stub_file_name(map->l_name), "libc.so.6") == 0) {
            takeover_use_libc(&file, map->l_addr);
        }
        ask_for_line_info(&file, map->l_addr, map->l_name);
        RuntimeKind release = runtime_in(&file, map);
        if (release >= RUNTIME_12) {
            take_over_runtime(release, &file, map->l_addr, name_of(map));
            *cookie |= EXAMINED;
        }
        host_file_close(&file);
    }
    return LA_FLG_BINDFROM;
}

/* la_objsearch does not hear of a driver that is loaded already. */
EXPORTED uintptr_t la_symbind64(Elf64_Sym *sym, unsigned ndx, uintptr_t *refcook,
                                uintptr_t *defcook, unsigned *flags, const char *symname)
{
    (void)ndx;
    const struct link_map *library = (const struct link_map *)(*defcook & ~(uintptr_t)EXAMINED);
    if (*flags & LA_SYMB_DLSYM && strncmp(symname, "cu", 2) == 0 &&
        strncmp(symname, "cuda", 4) != 0 && stub_owns(library->l_name)) {
        report_missed_runtime(refcook);
    }
    return sym->st_value;
}
